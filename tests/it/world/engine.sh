#!/usr/bin/env -S --default-signal=INT sh
# shellcheck shell=sh
# Stands on the server's PATH as `tofu` or `terraform`. It logs the call, waits while the test
# holds that step, and then becomes the real engine. Like an engine, it heeds SIGINT even when its
# parent ignores that signal.

home=${0%/*/*}
engine=${0##*/}

work=.
step=
for argument; do
  case $argument in
    -chdir=*) work=${argument#-chdir=} ;;
    -*) ;;
    *) step=$argument && break ;;
  esac
done

# shellcheck source=/dev/null
[ ! -f "$home/witness" ] || . "$home/witness"

case $step in plan | apply | import)
  # Terragrunt runs the engine in a copy below the unit, which may be a repository of its own.
  case $PWD in */.terragrunt-cache/*) work=${PWD%%/.terragrunt-cache/*} ;; esac
  dir=$(git -C "$work" rev-parse --show-prefix 2>/dev/null)
  dir=${dir%/}
  dir=${dir:-.}
  commit=$(git -C "$work" rev-parse --quiet --verify HEAD 2>/dev/null)
  merged=$(git -C "$work" rev-parse --quiet --verify HEAD^2 2>/dev/null)
  line=$(printf '%s\t' "$step" "$engine" "$dir" "$commit" "$merged" "$@")
  printf '%s\n' "$line" >>"$home/calls"

  hold=$home/holds/$step-$(printf %s "$dir" | tr / %)
  if [ -d "$hold" ]; then
    trap 'mv "$hold/waiting.$$" "$hold/interrupted.$$"; echo "Interrupt received." >&2; exit 1' INT TERM
    touch "$hold/waiting.$$"
    read -r test <"$home/test.pid"
    while [ -e "$hold/waiting.$$" ] && [ -d "/proc/$test" ]; do sleep 0.05; done
    # The test has ended without releasing us.
    [ -e "$home/test.pid" ] && [ -d "/proc/$test" ] || exit 1
  fi
  ;;
esac

# Starting up is most of what an engine does here, and these make that a fifth cheaper.
export GOGC=800 GOMAXPROCS=1

# Every run asks for the version. Without a lock file the answer is always the same, so it is kept.
if [ "$*" = "version -json" ] && [ ! -e .terraform.lock.hcl ]; then
  kept=$home/$engine.version
  if [ ! -e "$kept" ]; then
    "$home/real/$engine" "$@" >"$kept.$$" || exit
    mv "$kept.$$" "$kept"
  fi
  exec cat "$kept"
fi

exec "$home/real/$engine" "$@"
