//! What operators hold, against the memory limit.

mod spill;

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{
    MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};

pub use self::spill::{Part, Spill, SpillFile};
use crate::batch::batch;

pub fn limit(pool: &dyn MemoryPool) -> Option<usize> {
    if let MemoryLimit::Finite(bytes) = pool.memory_limit() { Some(bytes) } else { None }
}

pub(crate) struct Room {
    reservation: MemoryReservation,
    pool: Arc<dyn MemoryPool>,
}

impl Room {
    pub fn new(name: &str, context: &TaskContext) -> Self {
        let pool = context.memory_pool().clone();
        Self { reservation: MemoryConsumer::new(name).register(&pool), pool }
    }

    pub fn size(&self) -> usize {
        self.reservation.size()
    }

    /// For an operator that could spill instead. It leaves a quarter of the limit to those that cannot.
    pub fn offers(&self, bytes: usize) -> bool {
        let others = self.pool.reserved().saturating_sub(self.size());
        let modest = |limit: usize| bytes <= limit / 32 || others + bytes <= limit / 4 * 3;
        limit(&*self.pool).is_none_or(modest) && self.demand(bytes).is_ok()
    }

    pub fn demand(&self, bytes: usize) -> Result<()> {
        self.reservation.try_resize(bytes)
    }

    pub fn free(&self) {
        self.reservation.free();
    }
}

/// The rows in a form to hold, and their bytes. A few strings would keep whole pages alive.
pub fn to_hold(rows: &RecordBatch) -> Result<(RecordBatch, usize)> {
    let mut bytes = 0;
    let column = |column: &ArrayRef| {
        let Some(text) = column.as_string_view_opt() else {
            bytes += match column.data_type().primitive_width() {
                Some(width) => width * column.len(),
                None => column.to_data().get_slice_memory_size()?,
            };
            return Ok(column.clone());
        };
        let kept: usize = text.data_buffers().iter().map(|buffer| buffer.len()).sum();
        let used = if kept == 0 { 0 } else { text.total_buffer_bytes_used() };
        let sparse = kept > 2 * used;
        bytes += size_of::<u128>() * text.len() + if sparse { used } else { kept };
        Ok(if sparse { Arc::new(text.gc()) as ArrayRef } else { column.clone() })
    };
    let columns = rows.columns().iter().map(column).collect::<Result<_>>()?;
    Ok((batch(rows.schema_ref(), columns, rows.num_rows())?, bytes))
}
