#include "core/frontends/http/request.h"

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/rfc7230.hpp>
#include <boost/beast/http/string_body.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "core/base/base64.h"
#include "core/base/units.h"

namespace weir::http {
namespace {

namespace beast = boost::beast::http;

std::string text_of(boost::beast::string_view view) { return {view.data(), view.size()}; }

}  // namespace

std::optional<std::string_view> Request::field(std::string_view name) const {
  for (const auto& [key, value] : fields) {
    if (key == name) return value;
  }
  return std::nullopt;
}

std::vector<std::string> Request::tokens(std::string_view name) const {
  std::vector<std::string> found;
  for (const auto& [key, value] : fields) {
    if (key != name) continue;
    for (const auto token : beast::token_list(value)) found.push_back(text_of(token));
  }
  return found;
}

struct RequestParser::State {
  beast::request_parser<beast::string_body> parser;
  std::size_t max_head_bytes = 0;
  std::size_t max_body_bytes = 0;
  std::size_t parsed = 0;
};

RequestParser::RequestParser(std::size_t max_head_bytes, std::size_t max_body_bytes)
    : state_(std::make_unique<State>()) {
  state_->max_head_bytes = max_head_bytes;
  state_->max_body_bytes = max_body_bytes;
  state_->parser.header_limit(static_cast<std::uint32_t>(max_head_bytes));
  // `read_body` has the limit, so that a head can be judged first.
  state_->parser.body_limit(std::numeric_limits<std::uint64_t>::max());
}

RequestParser::~RequestParser() = default;

std::optional<tl::expected<Request, Refusal>> RequestParser::read(std::string_view& input) {
  const std::size_t room = state_->max_head_bytes - state_->parsed;
  const bool full = input.size() >= room;
  boost::beast::error_code error;
  const std::size_t taken =
      state_->parser.put(boost::asio::buffer(input.data(), std::min(input.size(), room)), error);
  state_->parsed += taken;
  input.remove_prefix(taken);
  if (error == beast::error::need_more && !full) return std::nullopt;
  if (error == beast::error::need_more || error == beast::error::header_limit) {
    return tl::unexpected(Refusal{
        431,
        fmt::format("a request is at most {} bytes, without its body", state_->max_head_bytes)});
  }
  if (error) return tl::unexpected(Refusal{400, "this is not HTTP: " + error.message()});

  const auto& head = state_->parser.get();
  Request request{text_of(head.method_string()),
                  text_of(head.target()),
                  head.version(),
                  {},
                  state_->parser.keep_alive()};
  for (const auto& field : head) {
    request.fields.emplace_back(lower_case(text_of(field.name_string())), text_of(field.value()));
  }
  // A proxy and this parser could each take such a request in another way.
  if (head.count(beast::field::host) > 1)
    return tl::unexpected(Refusal{400, "the request names its Host twice"});
  if (const std::size_t codings = head.count(beast::field::transfer_encoding);
      codings > 1 ||
      (codings == 1 && lower_case(*request.field("transfer-encoding")) != "chunked")) {
    return tl::unexpected(Refusal{400, "the only Transfer-Encoding is chunked"});
  }
  return request;
}

std::optional<tl::expected<std::string, Refusal>> RequestParser::read_body(
    std::string_view& input) {
  auto& parser = state_->parser;
  const auto too_large = [&] {
    return std::max<std::uint64_t>(parser.content_length().value_or(0), body_bytes()) >
           state_->max_body_bytes;
  };
  bool stuck = false;
  while (!too_large() && !parser.is_done() && !input.empty() && !stuck) {
    boost::beast::error_code error;
    // The library has no limit on a chunk's first line, or on the fields after the last chunk.
    const std::size_t offered = std::min(input.size(), kMaxHeadBytes);
    input.remove_prefix(parser.put(boost::asio::buffer(input.data(), offered), error));
    stuck = error == beast::error::need_more;
    if (stuck && offered == kMaxHeadBytes)
      return tl::unexpected(Refusal{400, "the body's chunks are malformed: a line is too long"});
    if (error && !stuck)
      return tl::unexpected(Refusal{400, "the body's chunks are malformed: " + error.message()});
  }
  if (too_large()) {
    return tl::unexpected(Refusal{
        413, fmt::format("a request's body is at most {}", format_size(state_->max_body_bytes))});
  }
  if (!parser.is_done()) return std::nullopt;
  return std::move(parser.get().body());
}

bool RequestParser::lacks_body() const {
  return state_->parser.is_header_done() && !state_->parser.is_done();
}

std::size_t RequestParser::body_bytes() const { return state_->parser.get().body().size(); }

tl::expected<std::optional<Login>, Refusal> login_of(const Request& request) {
  const std::optional<std::string_view> header = request.field("authorization");
  if (!header) return std::nullopt;
  constexpr std::string_view kScheme = "basic ";
  const std::optional<std::string> text = lower_case(header->substr(0, kScheme.size())) == kScheme
                                              ? from_base64(header->substr(kScheme.size()))
                                              : std::nullopt;
  const std::size_t colon = text ? text->find(':') : std::string::npos;
  if (colon == std::string::npos)
    return tl::unexpected(Refusal{401, "a login is Basic, with a user and a password"});
  return Login{text->substr(0, colon), text->substr(colon + 1)};
}

std::string status_line(unsigned status) {
  return fmt::format("HTTP/1.1 {} {}\r\n", status,
                     text_of(beast::obsolete_reason(beast::int_to_status(status))));
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

}  // namespace weir::http
