#pragma once

/// \file
/// `Result` and `Error`, with which Weir's calls report failure.

#include <tl/expected.hpp>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace weir {

/// The kind of a failure. The numbers travel on the wire and never change; more may be added.
enum class ErrorCode : std::uint8_t {
  invalid_argument = 1,  ///< The input is malformed, or a program or a handler has rejected it.
  not_found = 2,         ///< What the call names does not exist.
  already_exists = 3,    ///< The name is taken.
  too_large = 4,         ///< Past a limit, which the message names.
  out_of_range = 5,      ///< An offset that the partition does not hold.
  overloaded = 6,        ///< A bounded table or buffer is full. Worth retrying.
  unavailable = 7,       ///< No node, leader or quorum answered in time. Worth retrying.
  conflict = 8,          ///< An id was used before with other data, or the object is in use.
  expired = 9,           ///< A retry came after its receipt window.
  aborted = 10,          ///< A handoff ended without moving the partition.
  unknown_outcome = 11,  ///< The operation may or may not have taken effect.
  closed = 12,           ///< The connection or the client was closed.
  protocol = 13,         ///< The other side sent something that is not the protocol.
  io = 14,               ///< The operating system has reported an error.
  corrupt = 15,          ///< Stored bytes fail their checksum or cannot be decoded.
  denied = 16,           ///< The user, password or certificate is refused, or lacks the right.
  incompatible = 17,     ///< The program has another fingerprint.
  superseded = 18,       ///< The delivery or the claim is not the latest, or the message has gone.
  handler_failed = 19,   ///< The handler of a request threw, or could not decode it.
};

/// The enumerator's name, such as "not_found".
std::string_view to_string(ErrorCode code);

/// Why a call failed.
struct Error {
  ErrorCode code = ErrorCode::invalid_argument;
  std::string message;  ///< Names the cause and, where there is one, the way out.
};

/// A `T` or an `Error`. Test it as a `bool`, then use `*result` or `result.error()`. `value()`
/// throws if there is no value.
template <class T>
using Result = tl::expected<T, Error>;

/// Makes a failed `Result` of any type: `return weir::fail(other.error());`.
inline tl::unexpected<Error> fail(Error error) { return tl::unexpected<Error>(std::move(error)); }

/// Makes a failed `Result` of any type from a code and a message.
inline tl::unexpected<Error> fail(ErrorCode code, std::string message) {
  return fail(Error{code, std::move(message)});
}

}  // namespace weir
