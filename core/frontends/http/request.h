#pragma once

// The head of an HTTP/1 request. Boost.Beast parses it, and only request.cpp includes that library,
// which is slow to compile.

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weir/result.h"

namespace weir::http {

struct Request {
  std::string method;
  std::string target;
  /// 11 for HTTP/1.1.
  unsigned version = 0;
  /// Names are in lower case.
  std::vector<std::pair<std::string, std::string>> fields;

  /// The value of the first field of this name, which is given in lower case.
  [[nodiscard]] std::optional<std::string_view> field(std::string_view name) const;
  /// The items of the comma-separated lists in all fields of this name.
  [[nodiscard]] std::vector<std::string> tokens(std::string_view name) const;
};

/// Why a request is not served.
struct Refusal {
  unsigned status = 400;
  std::string why;
};

/// Reads one request's head, as its bytes arrive.
class RequestParser {
 public:
  static constexpr std::size_t kMaxHeadBytes = 8192;

  RequestParser();
  RequestParser(const RequestParser&) = delete;
  RequestParser& operator=(const RequestParser&) = delete;
  ~RequestParser();

  /// Removes what it has read from `input`. Gives nothing while the head is incomplete: the rest of
  /// `input` must then be offered again, with what follows it. Not to be called after an outcome.
  std::optional<tl::expected<Request, Refusal>> read(std::string_view& input);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Such as "HTTP/1.1 404 Not Found", with the end of the line.
std::string status_line(unsigned status);
/// Changes only ASCII letters.
std::string lower_case(std::string_view text);

}  // namespace weir::http
