//! VMStructs: the tables in which `libjvm.so` describes its own structures for debuggers.

use std::ffi::{CStr, CString, c_char, c_void};

use anyhow::{Context, Result};
use foldhash::HashMap;
use jvmprof_sampler::hotspot::Field;

use crate::releases::{OTHER_NAMES, Release};

/// A shared library that is loaded, and whose handle is never closed.
pub struct Library(*mut c_void);

impl Library {
    /// Returns the library that contains `address`.
    pub fn containing(address: u64) -> Option<Self> {
        // SAFETY: zeroes are a valid `Dl_info`, whose name is valid after a success.
        let handle = unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            (libc::dladdr(address as *const c_void, &mut info) != 0)
                .then(|| libc::dlopen(info.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD))
        };
        handle.filter(|handle| !handle.is_null()).map(Self)
    }

    pub fn symbol(&self, name: &str) -> Option<u64> {
        let name = CString::new(name).ok()?;
        // SAFETY: the handle is never closed.
        Some(unsafe { libc::dlsym(self.0, name.as_ptr()) } as u64).filter(|&address| address != 0)
    }

    fn variable(&self, name: &str) -> Option<u64> {
        // SAFETY: callers name 64-bit variables.
        self.symbol(name).map(|address| unsafe { *(address as *const u64) })
    }

    /// Returns the rows of `gHotSpotVM<kind>s`, each as the addresses of its `columns`. The first column must hold a
    /// name.
    fn rows<const N: usize>(&self, kind: &str, columns: [&str; N]) -> Option<Vec<[u64; N]>> {
        let stride = self.variable(&format!("gHotSpotVM{kind}EntryArrayStride"))?;
        let offsets = columns.map(|column| self.variable(&format!("gHotSpotVM{kind}Entry{column}Offset")));
        let offsets: [u64; N] = offsets.into_iter().collect::<Option<Vec<_>>>()?.try_into().ok()?;
        let first = self.variable(&format!("gHotSpotVM{kind}s")).filter(|&first| first != 0)?;
        let rows = (0..).map(|index| offsets.map(|offset| first + index * stride + offset));
        // SAFETY: the table ends with a row whose name is null.
        Some(rows.take_while(|row| unsafe { read::<u64>(row[0]) } != 0).collect())
    }
}

/// # Safety
/// `address` must hold a `T`.
pub(super) unsafe fn read<T>(address: u64) -> T {
    // SAFETY: promised by the caller.
    unsafe { (address as *const T).read_unaligned() }
}

/// # Safety
/// `address` must hold null, or a pointer to a C string in `libjvm.so`.
pub(super) unsafe fn read_name(address: u64) -> &'static str {
    // SAFETY: promised by the caller.
    unsafe {
        read::<*const c_char>(address).as_ref().map_or("", |name| CStr::from_ptr(name).to_str().unwrap_or(""))
    }
}

/// Every lookup also tries the names that an entry has in other releases.
pub struct VmStructs {
    pub release: Release,
    /// A field's offset, or a static field's address, and its type.
    fields: HashMap<(&'static str, &'static str), (u64, &'static str)>,
    sizes: HashMap<&'static str, u64>,
    constants: HashMap<&'static str, i64>,
}

impl VmStructs {
    pub fn read(libjvm: &Library, release: Release) -> Option<Self> {
        let fields = libjvm
            .rows("Struct", ["TypeName", "FieldName", "TypeString", "IsStatic", "Offset", "Address"])?;
        let types = libjvm.rows("Type", ["TypeName", "Size"])?;
        let (ints, longs) =
            (libjvm.rows("IntConstant", ["Name", "Value"])?, libjvm.rows("LongConstant", ["Name", "Value"])?);
        // SAFETY: the columns have these types in every HotSpot.
        unsafe {
            let field = |[owner, name, kind, is_static, offset, address]: [u64; 6]| {
                let place = read(if read::<i32>(is_static) != 0 { address } else { offset });
                ((read_name(owner), read_name(name)), (place, read_name(kind)))
            };
            let ints = ints.into_iter().map(|[name, value]| (read_name(name), read::<i32>(value).into()));
            Some(Self {
                release,
                fields: fields.into_iter().map(field).collect(),
                sizes: types.into_iter().map(|[name, size]| (read_name(name), read(size))).collect(),
                constants: ints
                    .chain(longs.into_iter().map(|[name, value]| (read_name(name), read(value))))
                    .collect(),
            })
        }
    }

    fn typed_field(&self, name: &'static str) -> Option<(u64, &'static str)> {
        // A field's name may hold `::` between brackets.
        let split = |name: &'static str| {
            let owner = name.split('[').next()?.rsplit_once("::")?.0;
            Some((owner, &name[owner.len() + 2..]))
        };
        names_of(name).find_map(|name| self.fields.get(&split(name)?).copied())
    }

    /// Returns the offset of `Type::field`, or its address if it is static.
    pub fn field(&self, name: &'static str) -> Option<u64> {
        self.typed_field(name).map(|(place, _)| place)
    }

    pub fn size(&self, name: &'static str) -> Option<u64> {
        names_of(name).find_map(|name| self.sizes.get(name).copied())
    }

    pub fn required(&self, field: &'static str) -> Result<u64> {
        exported(field, self.field(field))
    }

    pub fn all<const N: usize>(&self, fields: [&'static str; N]) -> Result<[u64; N]> {
        let mut places = [0; N];
        for (place, field) in places.iter_mut().zip(fields) {
            *place = self.required(field)?;
        }
        Ok(places)
    }

    pub fn required_size(&self, kind: &'static str) -> Result<u64> {
        exported(kind, self.size(kind))
    }

    pub fn integer(&self, field: &'static str) -> Result<Field> {
        let (offset, kind) = exported(field, self.typed_field(field))?;
        let kind = match kind {
            "uint16_t" => "u2",
            "uint32_t" => "u4",
            kind => kind,
        };
        Ok(Field { offset, size: self.required_size(kind)? })
    }

    /// The constants whose names start with `prefix`, each with the rest of its name.
    pub fn constants_with_prefix(&self, prefix: &str) -> impl Iterator<Item = (&'static str, i64)> {
        self.constants.iter().filter_map(move |(name, &value)| Some((name.strip_prefix(prefix)?, value)))
    }

    pub fn constant(&self, name: &'static str) -> Result<i64> {
        exported(name, names_of(name).find_map(|name| self.constants.get(name).copied()))
    }
}

fn names_of(name: &'static str) -> impl Iterator<Item = &'static str> {
    std::iter::once(name).chain(OTHER_NAMES.iter().filter(move |row| row.0 == name).map(|row| row.1))
}

fn exported<T>(name: &'static str, value: Option<T>) -> Result<T> {
    value.with_context(|| {
        format!("its VMStructs tables lack {}", names_of(name).collect::<Vec<_>>().join(" or "))
    })
}
