#pragma once

// The API's operations. This one table routes requests, checks the names of their fields, and
// makes the OpenAPI description.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/frontends/api/call.h"

namespace weir::api {

struct Route {
  enum class Body : std::uint8_t {
    fields,  ///< None, or a JSON object with the fields.
    raw,     ///< The operation's own. The fields are in the query.
  };

  std::string_view method;
  /// A level in braces is a field.
  std::string_view path;
  std::string_view name;
  std::string_view summary;
  /// The names of its other fields, with blanks between. See `FieldName`.
  std::string_view fields;
  /// The name of the response's schema in schemas.json.
  std::string_view reply;
  Operation operation = nullptr;
  Body body = Body::fields;
};

using Routes = std::vector<Route>;

Routes publishing_routes();
Routes reading_routes();
Routes working_routes();
Routes application_routes();
Routes destination_routes();
Routes cluster_routes();
Routes activity_routes();
Routes mqtt_routes();

/// All of those.
const Routes& routes();

/// Refuses a path that no route has, or a method that the path lacks. `allowed` then has those that
/// it has.
tl::expected<const Route*, http::Refusal> find_route(const http::Request& request,
                                                     std::string& allowed);

/// Throws `Stop`.
Input read_input(const Route& route, http::Request request);

/// The OpenAPI description.
const std::string& description();

/// Reads "delay", "at", "cron" and "zone". Nothing if none is given.
std::optional<When> read_when(const Fields& fields, const Config& config);

/// A listing's "next" stands for any bytes, in letters that a URL can hold. Null after the last
/// page.
Json next_page(const std::optional<std::string>& next);
/// The bytes that "from" stands for.
std::string page_start(const Fields& fields);

}  // namespace weir::api
