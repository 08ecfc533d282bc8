//! Reads the fields of an operator or struct, by position or by name.

use super::{Notation, NotationError, Parsed, Printer, Reader};
use crate::Algebra;

/// An operator or struct.
pub trait Record<'a, A: Algebra>: Sized {
    /// Writes its fields.
    fn write_fields(self, out: &mut Printer<'a, '_, A>);

    /// Reads its fields.
    fn read_fields(from: &mut Reader<'a, '_, A>) -> Parsed<Self>;
}

/// How a field may be given.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// By name, or by position until some field has been named.
    Plain,
    /// By name or by position.
    Input,
    /// Only by name.
    Optional,
}

/// The fields of one record that are still to be read.
pub struct Fields {
    owner: &'static str,
    open: Vec<(usize, &'static str, Role)>,
    some_named: bool,
}

impl Fields {
    /// All the fields of a record.
    pub fn of(owner: &'static str, fields: &[(&'static str, Role)]) -> Self {
        let open = fields.iter().enumerate().map(|(at, &(name, role))| (at, name, role)).collect();
        Self { owner, open, some_named: false }
    }

    /// The position of the field whose value comes next. None at the end of the record.
    pub fn next<A: Algebra>(&mut self, from: &mut Reader<'_, '_, A>) -> Parsed<Option<usize>> {
        // `x = 1` may be a value, and `x=1` is not.
        let is_named = |&(_, name, role): &(usize, &str, Role)| {
            from.peek() == name && (role == Role::Optional || from.is_label())
        };
        if let Some(at) = self.open.iter().position(is_named) {
            from.word()?;
            from.expect("=")?;
            let (position, _, role) = self.open.remove(at);
            self.some_named |= role != Role::Optional;
            return Ok(Some(position));
        }
        let goes_unnamed = |role| role == Role::Input || role == Role::Plain && !self.some_named;
        let at = self.open.iter().position(|(.., role)| goes_unnamed(*role));
        if from.is_label() && (at.is_none() || self.some_named) {
            let problem =
                format!("`{}` has no field `{}`, or has it twice", self.owner, from.peek());
            return Err(NotationError(problem));
        }
        let is_end = ["", ")", "]", "}", ","].contains(&from.peek());
        Ok(at.filter(|_| !is_end).map(|at| self.open.remove(at).0))
    }

    /// The value that was read for a field, or else the one that leaving it out means.
    pub fn given<'a, A: Algebra, T: Notation<'a, A>>(
        &self,
        from: &mut Reader<'a, '_, A>,
        name: &str,
        value: Option<T>,
    ) -> Parsed<T> {
        let missing = || NotationError(format!("`{}` lacks its field `{name}`", self.owner));
        value.or_else(|| T::absent(from)).ok_or_else(missing)
    }
}
