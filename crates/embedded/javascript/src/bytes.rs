//! Bytes on their way into and out of the engine.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rquickjs::function::This;
use rquickjs::{Ctx, Error, FromJs, Function, IntoJs, Object, Result, TypedArray, Value};

/// Comes from a string, as UTF-8, or from a `Uint8Array`, and becomes a `Uint8Array`.
pub struct Bytes(pub Vec<u8>);

impl Bytes {
    pub fn into_text(self) -> String {
        String::from_utf8(self.0)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    }
}

impl<'js> FromJs<'js> for Bytes {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        if let Some(text) = value.as_string() {
            let mut bytes = text.clone().to_cstring()?.as_bytes().to_vec();
            replace_lone_surrogates(&mut bytes);
            return Ok(Self(bytes));
        }
        // Borrowing an array's memory is unsafe, and this is the quickest safe way round.
        let array = Object::from_js(ctx, value)?;
        let encoded: String = array.get::<_, Function>("toBase64")?.call((This(array),))?;
        STANDARD.decode(encoded).map(Self).map_err(|_| Error::new_from_js("object", "bytes"))
    }
}

impl<'js> IntoJs<'js> for Bytes {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        // A copy, so that it counts towards the memory limit.
        TypedArray::<u8>::new_copy(ctx.clone(), self.0).map(TypedArray::into_value)
    }
}

/// The engine encodes one in three bytes, which is also the length of U+FFFD.
fn replace_lone_surrogates(bytes: &mut [u8]) {
    let mut checked = 0;
    while let Err(error) = str::from_utf8(&bytes[checked..]) {
        let start = checked + error.valid_up_to();
        checked = start + 3;
        let Some(surrogate) = bytes.get_mut(start..checked) else { return };
        surrogate.copy_from_slice("\u{fffd}".as_bytes());
    }
}
