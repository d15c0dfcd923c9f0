//! Anonymous mappings, which use no memory until they are touched and return all of it when they are dropped.

use core::ptr::{self, NonNull};

use crate::syscall::{Errno, syscall};

/// Types for which all-zero bytes are a valid value.
///
/// # Safety
/// All-zero bytes must be a valid value of the implementing type.
pub(crate) unsafe trait Zeroable {}
// SAFETY: zero is an integer.
unsafe impl Zeroable for u64 {}
// SAFETY: zero is an integer.
unsafe impl Zeroable for core::sync::atomic::AtomicU64 {}
// SAFETY: zero is the null pointer.
unsafe impl<T> Zeroable for core::sync::atomic::AtomicPtr<T> {}
// SAFETY: an array has no bytes but those of its elements.
unsafe impl<T: Zeroable, const N: usize> Zeroable for [T; N] {}

/// A slice in a mapping of its own.
pub(crate) struct Pages<T>(NonNull<[T]>);

// SAFETY: `Pages` owns its elements, as a `Box` does.
unsafe impl<T: Send> Send for Pages<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Pages<T> {}

impl<T: Zeroable> Pages<T> {
    pub fn new(len: usize) -> Result<Self, Errno> {
        // SAFETY: zeroes are valid elements.
        unsafe { Self::zeroed(len) }
    }
}

impl<T> Pages<Option<T>> {
    pub fn of_none(len: usize) -> Result<Self, Errno> {
        // SAFETY: every element is written before any is read, and nothing in between can fail.
        unsafe {
            let pages = Self::zeroed(len)?;
            (0..len).for_each(|index| pages.0.cast::<Option<T>>().add(index).write(None));
            Ok(pages)
        }
    }
}

impl<T> Pages<T> {
    /// # Safety
    /// The elements must be valid by the time that they are used or dropped.
    unsafe fn zeroed(len: usize) -> Result<Self, Errno> {
        let bytes = len.checked_mul(size_of::<T>()).ok_or(Errno(libc::ENOMEM))?;
        let start = map(bytes, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE, -1)?;
        // SAFETY: the range is ours. A huge page would make 2 MB resident at the first touch.
        unsafe { libc::madvise(start.as_ptr().cast(), bytes, libc::MADV_NOHUGEPAGE) };
        Ok(Self(NonNull::slice_from_raw_parts(start.cast(), len)))
    }
}

/// Maps readable and writable memory at an address that the kernel chooses.
pub(crate) fn map(bytes: usize, flags: i32, fd: i32) -> Result<NonNull<u8>, Errno> {
    let protection = (libc::PROT_READ | libc::PROT_WRITE) as u64;
    // SAFETY: with no address given, the mapping replaces nothing.
    let start =
        unsafe { syscall(libc::SYS_mmap, [0, bytes as u64, protection, flags as u64, fd as u64, 0]) }?;
    NonNull::new(ptr::with_exposed_provenance_mut(start as usize)).ok_or(Errno(libc::ENOMEM))
}

/// Returns the memory of `pages` to the kernel. They read as zeroes afterwards.
///
/// # Safety
/// `pages` must be whole pages of a [`Pages`], whose users allow for their becoming zero.
pub(crate) unsafe fn discard<T: Zeroable>(pages: &[T]) {
    // SAFETY: promised by the caller.
    unsafe { libc::madvise(pages.as_ptr().cast_mut().cast(), size_of_val(pages), libc::MADV_DONTNEED) };
}

impl<T> core::ops::Deref for Pages<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the mapping lives as long as `self`, and its elements are valid.
        unsafe { self.0.as_ref() }
    }
}

impl<T> core::ops::DerefMut for Pages<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and `self` is borrowed exclusively.
        unsafe { self.0.as_mut() }
    }
}

impl<T> Drop for Pages<T> {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and no borrow of it outlives `self`.
        unsafe {
            let bytes = size_of_val(&**self);
            self.0.drop_in_place();
            libc::munmap(self.0.as_ptr().cast(), bytes);
        }
    }
}
