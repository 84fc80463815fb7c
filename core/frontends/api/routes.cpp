#include "core/frontends/api/routes.h"

#include <boost/algorithm/hex.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/base/times.h"

namespace weir::api {
namespace {

/// Removes the first level of a path, and gives it.
std::string_view take_level(std::string_view& path) {
  const std::size_t end = std::min(path.find('/', 1), path.size());
  return std::exchange(path, path.substr(end)).substr(0, end).substr(1);
}

/// Whether the path fits the pattern. `found` gets the name and the text of each field.
bool fits(std::string_view pattern, std::string_view path, auto found) {
  while (!pattern.empty() && !path.empty()) {
    const std::string_view wanted = take_level(pattern);
    const std::string_view level = take_level(path);
    if (!wanted.starts_with('{') ? level != wanted : level.empty()) return false;
    if (wanted.starts_with('{')) found(wanted.substr(1, wanted.size() - 2), level);
  }
  // No final / is allowed: a browser would make a stream's path of that of its consumer "..".
  return pattern.empty() && path.empty();
}

}  // namespace

const Routes& routes() {
  static const Routes all = [] {
    Routes joined;
    for (const auto part : {publishing_routes, working_routes, reading_routes, application_routes,
                            destination_routes, activity_routes, cluster_routes, mqtt_routes}) {
      std::ranges::copy(part(), std::back_inserter(joined));
    }
    return joined;
  }();
  return all;
}

tl::expected<const Route*, http::Refusal> find_route(const http::Request& request,
                                                     std::string& allowed) {
  for (const Route& route : routes()) {
    if (!fits(route.path, request.path(), [](std::string_view, std::string_view) {})) continue;
    if (route.method == request.method) return &route;
    allowed.append(allowed.empty() ? "" : ", ").append(route.method);
  }
  if (!allowed.empty())
    return tl::unexpected(http::Refusal{405, "this path takes only " + allowed});
  return tl::unexpected(http::Refusal{
      404, "there is no such path; /openapi.json lists them, and a / in a name is written %2F"});
}

Input read_input(const Route& route, http::Request request) {
  using enum detail::JsonValue::Kind;
  Input input;
  if (route.body == Route::Body::raw) {
    input.body = std::move(request.body);
  } else if (!request.body.empty()) {
    input.object = must(detail::parse_json(request.body, tools::kMaxJsonValues));
    if (input.object.kind != object) reject("the body must be a JSON object");
  }
  add_query(input.object, std::string_view(request.target)
                              .substr(std::min(request.path().size() + 1, request.target.size())));
  input.fields().expect_only(
      fmt::format("{}{}namespace", route.fields, route.fields.empty() ? "" : " "));
  fits(route.path, request.path(), [&input](std::string_view name, std::string_view level) {
    input.object.items.push_back({string, decode_url(level), std::string(name)});
  });

  if (std::optional<std::string_view> key = request.field("idempotency-key")) {
    // Its specification writes it in quotes, and most clients do not.
    if (key->size() >= 2 && key->starts_with('"') && key->ends_with('"'))
      key = key->substr(1, key->size() - 2);
    if (key->empty()) reject("Idempotency-Key is empty");
    input.id = *key;
  }
  if (const std::optional<std::string_view> trace = request.field("traceparent"))
    input.headers.push_back({"traceparent", std::string(*trace)});
  return input;
}

std::optional<When> read_when(const Fields& fields, const Config& config) {
  const std::optional<Duration> delay = fields.duration("delay");
  const std::optional<WallTime> at = fields.parsed("at", parse_time);
  const std::optional<std::string> cron = fields.text("cron");
  if ((delay ? 1 : 0) + (at ? 1 : 0) + (cron ? 1 : 0) > 1)
    reject("give only one of 'delay', 'at' and 'cron'");
  if (!cron && fields.text("zone")) reject("'zone' needs 'cron'");
  if (delay) return *delay;
  if (at) return *at;
  if (!cron) return std::nullopt;
  const auto zone = fields.parsed("zone", [&config](const std::string& name) -> Result<TimeZone> {
    if (config.time_zone) return config.time_zone(name);
    return fail(ErrorCode::not_found, "this node knows no time zones");
  });
  return Cron{*cron, zone.value_or(TimeZone())};
}

Json next_page(const std::optional<std::string>& next) {
  return next ? Json(boost::algorithm::hex_lower(*next)) : Json();
}

std::string page_start(const Fields& fields) {
  try {
    return boost::algorithm::unhex(fields.text("from").value_or(""));
  } catch (const boost::algorithm::hex_decode_error&) {
    reject("'from' is not the 'next' of a page");
  }
}

}  // namespace weir::api
