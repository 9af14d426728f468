//! What a function has just returned, by the calling convention.

use super::inspector::Inspector;
use crate::model::FrameRef;
use crate::platform::{ResultLocation, ResultScalar, ResultShape};
use crate::symbols::{Type, TypeKind};
use crate::values::{Limits, Value};

/// No calling convention puts a larger result in registers.
const MAX_REGISTER_RESULT: u64 = 64;
const MAX_NESTING: usize = 32;

impl Inspector<'_> {
    /// Whether a result of this type cannot be found once its function has returned.
    pub fn is_result_lost(&self, ty: &Type) -> bool {
        let (Some(architecture), Some(shape)) = (self.platform().architecture(), shape_of(ty)) else { return false };
        (architecture.result_location)(&shape).is_none()
    }

    /// `None` for `void`, and wherever we cannot be sure.
    pub fn returned_value(&self, top: FrameRef, ty: &Type) -> Option<String> {
        let value = match (self.platform().architecture()?.result_location)(&shape_of(ty)?)? {
            ResultLocation::Memory(register) => Value::at(ty.clone(), self.register(top, register)?),
            ResultLocation::Widened(register, format) => {
                let bits = self.snapshot().whole_register(top, register)?;
                let wide = Value::from_bytes(Type::float(format), &bits.to_le_bytes());
                self.reader().number(&wide).ok()?.into_value(ty.clone())
            }
            ResultLocation::Registers(pieces) => {
                let mut bytes = vec![0; ty.size() as usize];
                for piece in pieces {
                    let content = self.snapshot().whole_register(top, piece.register)?.to_le_bytes();
                    let size = piece.size as usize;
                    bytes.get_mut(piece.offset as usize..)?.get_mut(..size)?.copy_from_slice(&content[..size]);
                }
                Value::from_bytes(ty.clone(), &bytes)
            }
        };
        Some(self.reader().show(&value, Limits::within(300, 2)).to_string())
    }
}

fn shape_of(ty: &Type) -> Option<ResultShape> {
    let mut shape =
        ResultShape { size: ty.size(), is_record: ty.record().is_some(), scalars: Vec::new(), needs_address: false };
    if ty.record().is_some() && ty.size() > MAX_REGISTER_RESULT {
        shape.needs_address = true;
    } else {
        add_parts(ty, 0, 0, &mut shape)?;
    }
    Some(shape)
}

fn add_parts(ty: &Type, offset: u64, nesting: usize, shape: &mut ResultShape) -> Option<()> {
    if nesting > MAX_NESTING {
        return None;
    }
    match ty.kind() {
        TypeKind::Void | TypeKind::Function | TypeKind::Opaque => return None,
        // At the top it is a vector type, which is returned like no array.
        TypeKind::Array(..) if nesting == 0 => return None,
        TypeKind::Array(element, length) => {
            for index in 0..length.unwrap_or(0).min(MAX_REGISTER_RESULT) {
                add_parts(element, offset + index * element.size(), nesting + 1, shape)?;
            }
        }
        TypeKind::Record(record) => {
            if record.standard.as_deref() == Some("basic_string") || !record.is_trivial_for_calls()? {
                shape.needs_address = true;
            }
            for field in record.fields() {
                if shape.needs_address {
                    break;
                }
                let start = offset.checked_add(field.offset)?;
                let Some((first, width)) = field.bits else {
                    add_parts(&field.ty.get(), start, nesting + 1, shape)?;
                    continue;
                };
                for byte in 0..first.saturating_add(width).div_ceil(8).min(MAX_REGISTER_RESULT) {
                    shape.scalars.push(ResultScalar { offset: start + byte, size: 1, float: None });
                }
            }
        }
        _ => shape.scalars.push(ResultScalar { offset, size: ty.size().max(1), float: ty.float_format() }),
    }
    Some(())
}
