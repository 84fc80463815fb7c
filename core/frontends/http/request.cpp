#include "core/frontends/http/request.h"

#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/rfc7230.hpp>
#include <fmt/core.h>

#include <algorithm>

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
  beast::request_parser<beast::empty_body> parser;
  std::size_t parsed = 0;
};

RequestParser::RequestParser() : state_(std::make_unique<State>()) {
  state_->parser.header_limit(kMaxHeadBytes);
}

RequestParser::~RequestParser() = default;

std::optional<tl::expected<Request, Refusal>> RequestParser::read(std::string_view& input) {
  const std::size_t room = kMaxHeadBytes - state_->parsed;
  const bool full = input.size() >= room;
  boost::beast::error_code error;
  const std::size_t taken =
      state_->parser.put(boost::asio::buffer(input.data(), std::min(input.size(), room)), error);
  state_->parsed += taken;
  input.remove_prefix(taken);
  if (error == beast::error::need_more && !full) return std::nullopt;
  if (error == beast::error::need_more || error == beast::error::header_limit) {
    return tl::unexpected(
        Refusal{431, fmt::format("a request is at most {} bytes", kMaxHeadBytes)});
  }
  if (error) return tl::unexpected(Refusal{400, "this is not HTTP: " + error.message()});
  const auto& head = state_->parser.get();
  Request request{text_of(head.method_string()), text_of(head.target()), head.version(), {}};
  for (const auto& field : head) {
    request.fields.emplace_back(lower_case(text_of(field.name_string())), text_of(field.value()));
  }
  return request;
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
