//! The embedded log's unit of storage, and the latest of them in memory.

use std::collections::VecDeque;

use bytes::{Buf, BufMut, Bytes};

use super::{BATCH_BYTES, BATCH_RECORDS, Stored};

/// A reader that is further behind than this goes to the database.
const RECENT_BYTES: usize = 2 * BATCH_BYTES;
const RECENT_SEGMENTS: usize = 2 * BATCH_RECORDS;

/// The records of one commit, each after its length.
pub(super) struct Segment {
    pub(super) first_offset: i64,
    pub(super) records: Bytes,
}

impl Segment {
    pub(super) fn pack(records: &mut Vec<u8>, payload: &[u8]) {
        records.put_u32(payload.len() as u32);
        records.put_slice(payload);
    }

    pub(super) fn unpack_from(&self, wanted: i64) -> impl Iterator<Item = Stored> + use<> {
        let mut records = self.records.clone();
        let unpack = move |offset| {
            let length = records.try_get_u32().ok()? as usize;
            Some(Stored {
                partition: 0,
                offset,
                payload: records.split_to(length.min(records.len())),
            })
        };
        (self.first_offset..).map_while(unpack).skip_while(move |record| record.offset < wanted)
    }
}

/// Committed segments up to the log's end, with no gap. Readers that keep up need no query.
pub(super) struct Recent {
    segments: VecDeque<Segment>,
    bytes: usize,
    end: i64,
}

impl Recent {
    pub(super) fn empty_at(end: i64) -> Self {
        Self { segments: VecDeque::new(), bytes: 0, end }
    }

    pub(super) fn end(&self) -> i64 {
        self.end
    }

    pub(super) fn push(&mut self, segment: Segment, end: i64) {
        // A commit that reported an error may have been stored all the same.
        if segment.first_offset != self.end {
            *self = Self::empty_at(segment.first_offset);
        }
        self.bytes += segment.records.len();
        self.segments.push_back(segment);
        self.end = end;
        while (self.bytes > RECENT_BYTES || self.segments.len() > RECENT_SEGMENTS)
            && let Some(oldest) = self.segments.pop_front()
        {
            self.bytes -= oldest.records.len();
        }
    }

    pub(super) fn forget_before(&mut self, offset: i64) {
        while let Some(old) = self.segments.pop_front_if(|segment| segment.first_offset < offset) {
            self.bytes -= old.records.len();
        }
    }

    /// `None` if `offset` is not in memory.
    pub(super) fn batch_from(&self, offset: i64) -> Option<Vec<Stored>> {
        let after = self.segments.partition_point(|segment| segment.first_offset <= offset);
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for segment in self.segments.range(after.checked_sub(1)?..) {
            batch.extend(segment.unpack_from(offset));
            bytes += segment.records.len();
            if batch.len() >= BATCH_RECORDS || bytes >= BATCH_BYTES {
                break;
            }
        }
        Some(batch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn push(recent: &mut Recent, offsets: std::ops::Range<i64>) {
        let mut records = Vec::new();
        offsets.clone().for_each(|_| Segment::pack(&mut records, b"record"));
        recent.push(Segment { first_offset: offsets.start, records: records.into() }, offsets.end);
    }

    fn offsets_from(recent: &Recent, offset: i64) -> Option<Vec<i64>> {
        Some(recent.batch_from(offset)?.iter().map(|record| record.offset).collect())
    }

    #[test]
    fn a_reader_is_never_led_across_a_gap() {
        let mut recent = Recent::empty_at(0);
        push(&mut recent, 0..2);
        push(&mut recent, 2..3);
        assert_eq!(offsets_from(&recent, 1), Some(vec![1, 2]));

        push(&mut recent, 5..6);
        assert_eq!(offsets_from(&recent, 1), None);
        assert_eq!(offsets_from(&recent, 5), Some(vec![5]));
    }

    #[test]
    fn old_segments_leave_memory() {
        let mut recent = Recent::empty_at(0);
        (0..=RECENT_SEGMENTS as i64).for_each(|offset| push(&mut recent, offset..offset + 1));
        assert_eq!(offsets_from(&recent, 0), None);
        assert_eq!(offsets_from(&recent, 1).map(|batch| batch.len()), Some(BATCH_RECORDS));
    }
}
