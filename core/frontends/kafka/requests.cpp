#include "core/frontends/kafka/requests.h"

#include <fmt/core.h>

#include <array>

namespace weir::kafka {
namespace {

struct Known {
  Api api;
  Request (*read)(Reader&);
};

template <class Each>
Request read_body(Reader& reader) {
  if constexpr (std::is_empty_v<Each>) {
    return Each();
  } else {
    reader.skip_tags();  // The header's.
    return reader.read<Each>();
  }
}

template <class... Each>
constexpr auto table_of(std::type_identity<std::variant<Each...>> /*all*/) {
  return std::array{Known{Each::kApi, read_body<Each>}...};
}

constexpr auto kKnown = table_of(std::type_identity<Request>());

const Known* find_known(std::int16_t key) {
  const auto* known =
      std::ranges::find(kKnown, key, [](const Known& each) { return each.api.key; });
  return known == kKnown.end() ? nullptr : known;
}

}  // namespace

std::vector<Api> supported_apis() {
  std::vector<Api> apis;
  apis.reserve(kKnown.size());
  for (const Known& known : kKnown) apis.push_back(known.api);
  return apis;
}

const Api* find_api(std::int16_t key) {
  const Known* known = find_known(key);
  return known != nullptr ? &known->api : nullptr;
}

Result<Request> read_request(const RequestHeader& header, Reader& reader) {
  const Known* known = find_known(header.key);
  if (known == nullptr) {
    return fail(ErrorCode::protocol, fmt::format("the request {} is not supported", header.key));
  }
  const Api& api = known->api;
  if (api.key != ApiVersions::kApi.key && (header.version < 0 || header.version > api.newest)) {
    return fail(ErrorCode::protocol,
                fmt::format("version {} of {} is not supported; the newest is {}", header.version,
                            api.name, api.newest));
  }
  reader.version = header.version;
  reader.flexible = header.version >= api.flexible_since;
  Request request = known->read(reader);
  if (!reader.failed()) return request;
  return fail(ErrorCode::protocol, fmt::format("a request {} is malformed, or has over {} elements",
                                               api.name, kMaxElements));
}

}  // namespace weir::kafka
