//! What all rules share while they run on one plan.

use std::cell::RefCell;

use better_any::TidAble;
use foldhash::HashMap;

use crate::{Arena, Carried, FromSetting, Host, Settings, Watch};

/// The first argument of every `extern fn`.
pub struct Context<'a> {
    /// Where nodes and lists live.
    pub arena: &'a Arena,
    /// The settings in force.
    pub settings: &'a Settings,
    /// What rules report to, once it is started.
    pub watch: Watch,
    /// By the address of the property's name and that of the node.
    properties: RefCell<HashMap<(usize, usize), Carried<'a>>>,
    failure: RefCell<Option<String>>,
}

impl<'a> Host<'a> for Context<'a> {
    #[inline]
    fn context(&self) -> &Context<'a> {
        self
    }
}

impl<'a> Context<'a> {
    /// A context with nothing in it yet.
    pub fn new(arena: &'a Arena, settings: &'a Settings) -> Self {
        let (watch, properties, failure) = Default::default();
        Self { arena, settings, watch, properties, failure }
    }

    /// Makes room for this many values of properties.
    pub fn reserve(&self, properties: usize) {
        self.properties.borrow_mut().reserve(properties);
    }

    /// Moves a value into the arena.
    #[inline]
    pub fn store<T: Copy>(&self, value: T) -> &'a T {
        self.arena.store(value)
    }

    /// Copies a string into the arena.
    #[inline]
    pub fn text(&self, text: &str) -> &'a str {
        self.arena.text(text)
    }

    /// Copies a list into the arena.
    #[inline]
    pub fn list<T: Copy>(&self, items: &[T]) -> &'a [T] {
        self.arena.list(items)
    }

    /// Gathers a list in the arena.
    #[inline]
    pub fn collect<T: Copy>(&self, items: impl IntoIterator<Item = T>) -> &'a [T] {
        self.arena.collect(items)
    }

    /// The value of a setting, or `default` if it is not declared.
    pub fn setting<T: FromSetting<'a>>(&self, name: &str, default: T) -> T {
        self.settings.by_key(name).and_then(T::from_setting).unwrap_or(default)
    }

    /// Records an error in a look-up, which rules cannot handle. The run ends with the first.
    pub fn fail(&self, message: String) {
        self.failure.borrow_mut().get_or_insert(message);
    }

    /// Whether an error has been recorded.
    pub fn has_failed(&self) -> bool {
        self.failure.borrow().is_some()
    }

    /// The error recorded, if any.
    pub fn take_failure(&self) -> Option<String> {
        self.failure.take()
    }

    /// Computes a property once for the node at an address.
    #[doc(hidden)]
    pub fn property<T: TidAble<'a> + Copy>(
        &self,
        name: &'static &str,
        node: usize,
        compute: impl FnOnce() -> T,
    ) -> T {
        let key = (std::ptr::from_ref(name).addr(), node);
        let known = self.properties.borrow().get(&key).copied();
        known.and_then(Carried::get).unwrap_or_else(|| {
            let value = crate::deeper(compute);
            self.properties.borrow_mut().insert(key, Carried::new(self, value));
            value
        })
    }
}
