//! A resource's attributes as the catalog reads them.

use jiff::civil::Date;
use rust_decimal::Decimal;
use serde_json::Value;

use crate::plan::{Block, Hidden, Links, Plan, Resource, Side};

/// Why a resource has no price, whatever the sheets hold.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Gap {
    #[error(transparent)]
    Hidden(#[from] Hidden),
    #[error("{0} has an unexpected value")]
    Unexpected(String),
    #[error("{0} are not priced")]
    Excluded(&'static str),
    #[error("its {0} cannot be found in this plan")]
    Elsewhere(&'static str),
    #[error("{0} may point at any of several resources")]
    Ambiguous(String),
}

/// What is the same for all objects of a plan.
pub struct Scene<'a> {
    pub plan: &'a Plan,
    pub links: Links<'a>,
    pub today: Date,
}

/// One side of a resource, or a block in it. An unset attribute is `None`; one that is sensitive
/// or waits for another resource is an error, so that no default stands in for it.
#[derive(Clone)]
pub struct Object<'a> {
    block: Block<'a>,
    side: Side,
    pub resource: &'a Resource,
    pub scene: &'a Scene<'a>,
}

impl Scene<'_> {
    pub fn read<T>(&self, resource: &Resource, side: Side, read: impl Fn(&Object) -> T) -> T {
        let values = self.plan.values(resource, side);
        read(&Object { block: values.top(), side, resource, scene: self })
    }
}

impl<'a> Object<'a> {
    pub fn text(&self, name: &str) -> Result<Option<&'a str>, Gap> {
        Ok(self.typed(name, Value::as_str)?.filter(|text| !text.is_empty()))
    }

    pub fn first_text(&self, list: &str) -> Result<Option<&'a str>, Gap> {
        Ok(self.block.first(list)?.as_str())
    }

    /// Providers store an unset number as zero, so zero is `None` too.
    pub fn number(&self, name: &str) -> Result<Option<Decimal>, Gap> {
        Ok(self.count(name)?.filter(|number| !number.is_zero()))
    }

    /// A number of which zero means none.
    pub fn count(&self, name: &str) -> Result<Option<Decimal>, Gap> {
        self.typed(name, |value| {
            let number: Decimal = value.as_number()?.to_string().parse().ok()?;
            (number >= Decimal::ZERO).then_some(number)
        })
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>, Gap> {
        self.typed(name, Value::as_bool)
    }

    pub fn is_on(&self, name: &str) -> Result<bool, Gap> {
        Ok(self.flag(name)? == Some(true))
    }

    pub fn is(&self, name: &str, word: &str) -> Result<bool, Gap> {
        Ok(self.text(name)?.is_some_and(|text| text.eq_ignore_ascii_case(word)))
    }

    pub fn required_text(&self, name: &str) -> Result<&'a str, Gap> {
        self.text(name)?.ok_or_else(|| self.unknown(name))
    }

    pub fn required_number(&self, name: &str) -> Result<Decimal, Gap> {
        self.number(name)?.ok_or_else(|| self.unknown(name))
    }

    pub fn required_count(&self, name: &str) -> Result<Decimal, Gap> {
        self.count(name)?.ok_or_else(|| self.unknown(name))
    }

    pub fn unknown(&self, name: &str) -> Gap {
        Hidden::Unknown(self.block.label(name)).into()
    }

    pub fn unexpected(&self, name: &str) -> Gap {
        Gap::Unexpected(self.block.label(name))
    }

    /// The first block of that name, or an empty one.
    pub fn block(&self, name: &str) -> Result<Self, Gap> {
        Ok(Self { block: self.block.block(name)?, ..*self })
    }

    pub fn blocks(&self, name: &str) -> Result<Vec<Self>, Gap> {
        Ok(self.block.blocks(name)?.into_iter().map(|block| Self { block, ..*self }).collect())
    }

    /// How many entries a list has, unless it has none.
    pub fn length(&self, list: &str) -> Result<Option<Decimal>, Gap> {
        Ok(Some(self.block.blocks(list)?.len()).filter(|length| *length > 0).map(Decimal::from))
    }

    pub fn has(&self, block: &str) -> Result<bool, Gap> {
        Ok(self.length(block)?.is_some())
    }

    /// Whether the plan gives one of the resource's own attributes this value anew.
    pub fn is_changed(&self, name: &str) -> bool {
        let differs = |before: &Object| before.block.get(name) != self.block.get(name);
        self.scene.read(self.resource, Side::Before, differs)
    }

    /// Whether the attribute holds the id or the name of a resource of type `kind` in this plan.
    pub fn names(&self, name: &str, kind: &'static str) -> Result<bool, Gap> {
        let value = self.block.get(name)?;
        let is_named = |side| !self.scene.links.named(side, kind, value).is_empty();
        Ok(is_named(Side::Before) || is_named(Side::After))
    }

    /// The same, where an id that is not known yet can only be of such a resource.
    pub fn points_at(&self, name: &str, kind: &'static str) -> Result<bool, Gap> {
        match self.names(name, kind) {
            Err(Gap::Hidden(Hidden::Unknown(_))) => Ok(true),
            answer => answer,
        }
    }

    /// Reads the resource of type `kind` that one of the attributes points at, if the plan has it.
    /// Where several may be meant, they must agree.
    pub fn inherit<T: PartialEq>(
        &self,
        attributes: &[&str],
        kind: &'static str,
        read: impl Fn(&Object) -> Result<T, Gap>,
    ) -> Result<Option<T>, Gap> {
        let Self { block, side, resource, scene } = self;
        let mut agreed = None;
        for target in scene.links.targets(resource, *side, block, attributes, kind) {
            let value = scene.read(target, *side, &read)?;
            if agreed.as_ref().is_some_and(|other| *other != value) {
                return Err(Gap::Ambiguous(block.label(&attributes.join(" or "))));
            }
            agreed = Some(value);
        }
        Ok(agreed)
    }

    /// A text of the resource that `attribute` points at.
    pub fn inherited_text(
        &self,
        attribute: &str,
        kind: &'static str,
        name: &str,
    ) -> Result<Option<String>, Gap> {
        Ok(self.inherit(&[attribute], kind, |it| Ok(it.text(name)?.map(String::from)))?.flatten())
    }

    pub fn provider_setting(&self, name: &str) -> Option<String> {
        self.scene.plan.provider_setting(self.resource, name)
    }

    fn typed<T>(&self, name: &str, cast: fn(&'a Value) -> Option<T>) -> Result<Option<T>, Gap> {
        match self.block.get(name)? {
            Value::Null => Ok(None),
            value => cast(value).map(Some).ok_or_else(|| self.unexpected(name)),
        }
    }
}

/// Fails when `applies`, for what list prices for Linux on shared hardware do not cover.
pub fn exclude(what: &'static str, applies: bool) -> Result<(), Gap> {
    if applies { Err(Gap::Excluded(what)) } else { Ok(()) }
}
