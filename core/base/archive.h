#pragma once

// The archive, which applications' types share with ours, and frames that hold encoded values.

#include <concepts>
#include <string>
#include <tuple>

#include "core/base/frame.h"
#include "weir/detail/archive.h"

namespace weir {

using detail::decode;
using detail::Decoder;
using detail::encode;
using detail::encode_string;
using detail::Encoder;

/// Encodes exactly as a `Struct` with these fields would, without copying the fields into one.
template <class Struct, class... T>
struct Fields {
  void serialize(Encoder& encoder) { std::apply(encoder, values); }

  std::tuple<const T&...> values;
};

/// Converts to a field of this type and no other. Only for `FieldsOf`.
template <class T>
struct Exactly {
  template <std::same_as<T> Field>
  operator Field() const;
};
template <class Struct, class... T>
struct Exactly<Fields<Struct, T...>> : Exactly<Struct> {};

struct AnyField {
  template <class Field>
  operator Field() const;
};

/// Whether these are the types of the aggregate's fields, in order, and it has no more.
template <class Struct, class... T>
concept FieldsOf =
    requires { Struct{Exactly<T>()...}; } && !requires { Struct{Exactly<T>()..., AnyField()}; };

/// The result refers to the arguments.
template <class Struct, class... T>
  requires FieldsOf<Struct, T...>
Fields<Struct, T...> fields_of(const T&... fields) {
  return {{fields...}};
}

/// Appends `value` to `out` as one checksummed frame.
template <class T>
void encode_frame(std::string& out, const T& value) {
  const std::size_t start = begin_frame(out);
  Encoder{out}(value);
  end_frame(out, start);
}

void serialize(auto& archive, Error& error) { archive(error.code, error.message); }

}  // namespace weir
