#pragma once

// An HTTP/1 request. Boost.Beast parses it, and only request.cpp includes that library,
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
  /// Whether the client would use its connection again.
  bool keep_alive = false;
  std::string body{};

  /// The target without its query.
  [[nodiscard]] std::string_view path() const {
    return std::string_view(target).substr(0, target.find('?'));
  }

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

/// Reads one request, as its bytes arrive: the head, and then the body.
///
/// Each method removes what it has read from `input`. It gives nothing while its part is
/// incomplete: the rest of `input` must then be offered again, with what follows it. Neither is to
/// be called after its outcome.
class RequestParser {
 public:
  static constexpr std::size_t kMaxHeadBytes = 8192;

  explicit RequestParser(std::size_t max_head_bytes = kMaxHeadBytes,
                         std::size_t max_body_bytes = 0);
  RequestParser(const RequestParser&) = delete;
  RequestParser& operator=(const RequestParser&) = delete;
  ~RequestParser();

  std::optional<tl::expected<Request, Refusal>> read(std::string_view& input);
  std::optional<tl::expected<std::string, Refusal>> read_body(std::string_view& input);

  /// Whether the head has announced a body that has not been read whole.
  [[nodiscard]] bool lacks_body() const;
  [[nodiscard]] std::size_t body_bytes() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Such as "HTTP/1.1 404 Not Found", with the end of the line.
std::string status_line(unsigned status);
struct Login {
  std::string user;
  std::string password;
};

/// From Basic authentication (RFC 7617). Nothing if the request has no Authorization.
tl::expected<std::optional<Login>, Refusal> login_of(const Request& request);

/// Changes only ASCII letters.
std::string lower_case(std::string_view text);

}  // namespace weir::http
