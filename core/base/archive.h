#pragma once

// The archive, which applications' types share with ours, and frames that hold encoded values.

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

/// Is encoded as a struct with these fields would be, and saves copying them into one.
template <class... T>
struct Fields {
  explicit Fields(const T&... fields) : values(fields...) {}
  void serialize(Encoder& encoder) { std::apply(encoder, values); }

  std::tuple<const T&...> values;
};

/// Appends `value` to `out` as one checksummed frame.
template <class T>
void encode_frame(std::string& out, const T& value) {
  const std::size_t start = begin_frame(out);
  Encoder{out}(value);
  end_frame(out, start);
}

void serialize(auto& archive, Error& error) { archive(error.code, error.message); }

}  // namespace weir
