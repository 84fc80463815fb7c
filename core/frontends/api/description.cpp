// Makes the OpenAPI description from the routes, and from what schemas.json says of their fields
// and their responses.

#include "core/frontends/api/files.h"
#include "core/frontends/api/routes.h"

namespace weir::api {
namespace {

Json reference(std::string_view kind, std::string_view name) {
  return {{"$ref", "#/components/" + std::string(kind) + "/" + std::string(name)}};
}

Json parameter(std::string_view name, const char* place, Json schema, bool required) {
  const Json text = schema.at("description");
  schema.erase("description");
  return {{"name", name},
          {"in", place},
          {"description", text},
          {"required", required},
          {"schema", schema}};
}

Json operation_of(const Route& route, const Json& fields) {
  Json parameters = Json::array();
  for (std::string_view rest = route.path; rest.find('{') != std::string_view::npos;) {
    rest.remove_prefix(rest.find('{') + 1);
    const std::string name(rest.substr(0, rest.find('}')));
    parameters.push_back(parameter(name, "path", fields.at(name), /*required=*/true));
  }
  const bool in_body =
      route.body == Route::Body::fields && (route.method == "POST" || route.method == "PATCH");
  Json body{{"type", "object"}, {"additionalProperties", false}};
  for (const auto& [name, described_as, required] : field_names(route.fields)) {
    const Json& schema = fields.at(std::string(described_as));
    if (name == "id") parameters.push_back(reference("parameters", "Idempotency-Key"));
    if (!in_body) {
      parameters.push_back(parameter(name, "query", schema, required));
      continue;
    }
    body["properties"][std::string(name)] = schema;
    if (required) body["required"].push_back(name);
  }
  parameters.push_back(reference("parameters", "namespace"));

  Json operation{
      {"operationId", route.name}, {"summary", route.summary}, {"parameters", parameters}};
  if (route.body == Route::Body::raw) {
    operation["requestBody"] = reference("requestBodies", route.name);
  } else if (body.contains("properties")) {
    operation["requestBody"] = {{"required", body.contains("required")},
                                {"content", {{"application/json", {{"schema", body}}}}}};
  }
  const char* type = route.reply == "Events" ? "text/event-stream" : "application/json";
  operation["responses"] = {
      {"200",
       {{"description", "Done."},
        {"content", {{type, {{"schema", reference("schemas", route.reply)}}}}}}},
      {"default", reference("responses", "Failure")}};
  return operation;
}

}  // namespace

const std::string& description() {
  static const std::string text = [] {
    Json whole = Json::parse(built_in_file("schemas.json").value());
    const Json fields = whole.at("x-fields");
    whole.erase("x-fields");
    whole["info"]["version"] = WEIR_VERSION;
    for (const Route& route : routes())
      whole["paths"][std::string(route.path)][http::lower_case(route.method)] =
          operation_of(route, fields);
    return whole.dump(1) + '\n';
  }();
  return text;
}

}  // namespace weir::api
