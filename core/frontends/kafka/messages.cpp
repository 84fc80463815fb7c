#include "core/frontends/kafka/messages.h"

#include <fmt/core.h>

#include <array>

namespace weir::kafka {
namespace {

struct Known {
  Api api;
  Request (*read)(Reader&);
};

template <class... Each>
constexpr auto table_of(std::type_identity<std::variant<Each...>> /*all*/) {
  return std::array{
      Known{Each::kApi, [](Reader& reader) { return Request(reader.read<Each>()); }}...};
}

constexpr auto kKnown = table_of(std::type_identity<Request>());

}  // namespace

std::vector<Api> supported_apis() {
  std::vector<Api> apis;
  apis.reserve(kKnown.size());
  for (const Known& known : kKnown) apis.push_back(known.api);
  return apis;
}

Result<Request> read_request(const RequestHeader& header, Reader& reader) {
  const auto* known =
      std::ranges::find(kKnown, header.key, [](const Known& each) { return each.api.key; });
  // ApiVersions is accepted in any version, since its answer tells the client which versions exist.
  const bool any_version = header.key == ApiVersions::kApi.key;
  if (known == kKnown.end() || (!any_version && (header.version < known->api.oldest ||
                                                 header.version > known->api.newest))) {
    return fail(ErrorCode::protocol, fmt::format("version {} of the request {} is not supported",
                                                 header.version, header.key));
  }
  reader.version = header.version;
  Request request = known->read(reader);
  if (!reader.failed()) return request;
  return fail(ErrorCode::protocol, fmt::format("a request {} is malformed, or has over {} elements",
                                               header.key, kMaxElements));
}

}  // namespace weir::kafka
