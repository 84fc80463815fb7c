#include "core/frontends/api/pages.h"

#include "core/frontends/api/files.h"
#include "core/frontends/api/routes.h"

namespace weir::api {

std::optional<http::Response> page_at(std::string_view path) {
  if (path == "/openapi.json") return http::Response{200, description(), "application/json"};
  if (path == "/") path = "/console/index.html";
  const auto file = path.starts_with("/console/") ? built_in_file(path.substr(1)) : std::nullopt;
  if (!file) return std::nullopt;
  const char* type = path.ends_with(".js")    ? "text/javascript; charset=utf-8"
                     : path.ends_with(".css") ? "text/css; charset=utf-8"
                     : path.ends_with(".svg") ? "image/svg+xml"
                                              : "text/html; charset=utf-8";
  return http::Response{200, std::string(*file), type,
                        "Content-Security-Policy: default-src 'self'; base-uri 'none'; form-action "
                        "'none'; frame-ancestors 'none'; require-trusted-types-for 'script'\r\n"};
}

}  // namespace weir::api
