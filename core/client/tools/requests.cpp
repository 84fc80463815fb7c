#include "core/client/tools/requests.h"

#include "core/client/tools/json.h"
#include "weir/context.h"

namespace weir::tools {

Result<Message> message_for(const JsonRequest& request, std::size_t partitions) {
  const Result<detail::JsonValue> parsed = detail::parse_json(request.json, kMaxJsonValues);
  if (!parsed) return fail(parsed.error());
  if (parsed->kind != detail::JsonValue::Kind::object)
    return fail(ErrorCode::invalid_argument,
                R"(the JSON must be an object, such as {"item":"tea"})");
  // The key chooses the partition, and only that partition knows the id.
  if (request.id && !request.key && !request.query && partitions > 1) {
    return fail(
        ErrorCode::invalid_argument,
        "$command has several partitions, so a repeat is known only under the same key: give "
        "--key, or --key '' for a type without a routing_key");
  }
  Message message{.topic = std::string(stream_of(request.query ? Log::query : Log::command)),
                  .payload = "",
                  .key = request.key == "" ? std::nullopt : request.key,
                  .id = request.id,
                  .headers = {{std::string(kTypeHeader), request.type}}};
  detail::append_json(*message.payload, *parsed);
  return message;
}

Error without_logs(const Error& why) {
  if (why.code != ErrorCode::not_found) return why;
  return {why.code, "no application has started in this namespace yet"};
}

}  // namespace weir::tools
