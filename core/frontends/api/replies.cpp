#include "core/frontends/api/replies.h"

#include <fmt/format.h>

#include <array>

namespace weir::api {
namespace {

constexpr std::string_view kJsonType = "application/json";

Fate fate_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::unknown_outcome:
    case ErrorCode::closed:
    case ErrorCode::protocol:
    case ErrorCode::io:
    case ErrorCode::corrupt:
      return Fate::unknown;
    default:
      return Fate::refused;
  }
}

unsigned status_of_refusal(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument:
      return 400;
    case ErrorCode::denied:
      return 403;
    case ErrorCode::not_found:
      return 404;
    case ErrorCode::already_exists:
    case ErrorCode::conflict:
    case ErrorCode::aborted:
    case ErrorCode::incompatible:
    case ErrorCode::superseded:
      return 409;
    case ErrorCode::too_large:
      return 413;
    case ErrorCode::out_of_range:
      return 416;
    case ErrorCode::overloaded:
      return 429;
    default:
      return 503;
  }
}

ErrorCode code_of_refusal(unsigned status) {
  if (status == 401 || status == 403) return ErrorCode::denied;
  if (status == 404) return ErrorCode::not_found;
  if (status == 413 || status == 431) return ErrorCode::too_large;
  if (status == 429) return ErrorCode::overloaded;
  return status == 503 ? ErrorCode::unavailable : ErrorCode::invalid_argument;
}

std::string advice_for(unsigned status) {
  return status == 429 || status == 503 ? "Retry-After: 1\r\n" : "";
}

}  // namespace

Problem::Problem(Error why) : error(std::move(why)), fate(fate_of(error.code)) {}

unsigned Problem::status() const {
  constexpr std::array kStatuses{0U, 422U, 500U, 502U, 504U};
  return fate == Fate::refused ? status_of_refusal(error.code)
                               : kStatuses.at(static_cast<std::size_t>(fate));
}

Json Problem::json() const {
  constexpr std::array kNames{"refused", "rejected", "failed", "partial", "unknown"};
  return {{"code", to_string(error.code)},
          {"outcome", kNames.at(static_cast<std::size_t>(fate))},
          {"message", error.message}};
}

void Tally::failed(const Problem& problem) {
  if (!worst_ || problem.fate > worst_->fate) worst_ = problem;
}

std::optional<Problem> Tally::problem() const {
  if (!worst_ || !any_succeeded_) return worst_;
  return Problem(worst_->error, std::max(worst_->fate, Fate::partial));
}

std::string with_fields(std::string object, const Json& more) {
  if (more.empty()) return object;
  if (object == "{}") return tools::text_of(more);
  object.back() = ',';
  return object.append(tools::text_of(more), 1);
}

std::string list_text(std::string_view name, const std::vector<std::string>& items,
                      const Json& more) {
  return with_fields(fmt::format(R"({{"{}":[{}]}})", name, fmt::join(items, ",")), more);
}

void Responder::send(http::Response response, Callback read) const {
  if (!wanted()) return;
  ++(*counts)[{operation, response.status}];
  response.fields += head;
  exchange.respond(response, std::move(read));
}

void Responder::reply(std::string object, std::optional<Problem> problem, Callback read) const {
  const unsigned status = problem ? problem->status() : 200;
  if (status >= 503 && wanted() && !gateway->fresh())
    problem->error.message.insert(0, "this node reaches no majority of the cluster: ");
  if (problem) object = with_fields(std::move(object), {{"error", problem->json()}});
  send({status, std::move(object += '\n'), kJsonType, advice_for(status)}, std::move(read));
}

http::Response response_to(const http::Refusal& refusal) {
  const Problem problem({code_of_refusal(refusal.status), refusal.why}, Fate::refused);
  return {refusal.status, tools::text_of({{"error", problem.json()}}) + '\n', kJsonType,
          advice_for(refusal.status)};
}

}  // namespace weir::api
