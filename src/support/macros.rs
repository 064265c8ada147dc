//! Boilerplate that several public types share.

/// Implements `Debug` with only the named fields, for a type whose other fields are large or opaque.
macro_rules! impl_debug {
    ($name:ident $(<$lifetime:lifetime $(, $parameter:ident)?>)? { $($field:ident),* }) => {
        impl $($(<$parameter>)?)? std::fmt::Debug for $name $(<$lifetime $(, $parameter)?>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name))
                    $(.field(stringify!($field), &self.$field))*
                    .finish_non_exhaustive()
            }
        }
    };
}

/// Defines a builder method for each `field: parameter type`, which sets the field of that name.
macro_rules! define_setters {
    ($($(#[$doc:meta])* $field:ident: $type:ty,)*) => {$(
        $(#[$doc])*
        pub fn $field(self, $field: $type) -> Self {
            Self { $field: $field.into(), ..self }
        }
    )*};
}

pub(crate) use {define_setters, impl_debug};
