# shellcheck shell=sh disable=SC2154
# The engine's wrapper reads this in. It notes each plan that was saved, which is when `show` is
# called, and each that is about to be applied.

case $step in show | apply)
  root=${PWD##*/}
  for plan; do :; done

  # The engine inherits this lock, and so holds it for as long as it lives.
  company=alone
  if [ "$step" = apply ]; then
    exec 9>>"$home/applying-$root"
    flock --nonblock 9 || company=overlaps
  fi

  head=$(git rev-parse --quiet --verify HEAD^2 || git rev-parse HEAD)
  code=$(grep -oh 'mark-[0-9]*' ./*.tf)
  state=$(grep -ohs '"serial": *[0-9]*\|mark-[0-9]*' "$home/../state/$root.tfstate")
  # shellcheck disable=SC2027,SC2086 # Splitting puts it all on one line.
  echo "$step|$root|$head|$(cksum <"$plan")|$company|"$code"|"$state >>"$home/testimony"
  ;;
esac
