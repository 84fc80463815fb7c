// What a destination's options may be.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "core/base/archive.h"
#include "core/machines/catalog/changes.h"
#include "core/routing/topics.h"

namespace weir::catalog {
namespace {

constexpr std::uint64_t kMaxBindings = 1024;
constexpr std::uint64_t kMaxReceiptCapacity = 1'000'000;
constexpr std::uint64_t kMinSegmentBytes = 256;
constexpr std::uint64_t kMaxSegmentBytes = std::uint64_t{1} << 30U;
constexpr std::size_t kMaxKafkaSettingBytes = 2048;
constexpr Duration kShortestTime = std::chrono::milliseconds(100);
constexpr Duration kYear = std::chrono::hours(24 * 365);
/// Over the whole cluster. They bound the catalog, which travels in one message.
constexpr std::size_t kMaxClusterPartitions = 16'384;
constexpr std::size_t kMaxClusterBindingBytes = std::size_t{16} << 20U;

Result<void> check_range(std::string_view what, std::uint64_t value, std::uint64_t least,
                         std::uint64_t most) {
  if (value >= least && value <= most) return {};
  return fail(ErrorCode::invalid_argument,
              fmt::format("{} must be from {} to {}, not {}", what, least, most, value));
}

Result<void> require(bool holds, std::string_view otherwise) {
  if (holds) return {};
  return fail(ErrorCode::invalid_argument, std::string(otherwise));
}

bool in_range(Duration time, Duration longest) { return time >= kShortestTime && time <= longest; }

Result<void> check_options(const Destination& destination, bool receipts_may_last) {
  const wire::Shape& options = destination.options;
  const wire::Rules& rules = destination.rules;
  const bool queue = destination.kind == wire::DestinationKind::queue;
  const bool sessions = destination.kind == wire::DestinationKind::session_store;
  for (const Result<void>& check :
       {routing::check_name("name", options.name),
        require(!queue || options.name.find_first_of("+#") == std::string::npos,
                "a queue's name may not hold + or #, as it is part of its dead-letter topic"),
        check_range("the number of bindings", options.bindings.size(), 0, kMaxBindings),
        check_range("the number of partitions", options.partitions, 1, wire::kMaxPartitions),
        check_range("the receipt capacity", options.receipt_capacity, receipts_may_last ? 0 : 1,
                    kMaxReceiptCapacity),
        check_range("the segment size in bytes", options.segment_bytes, kMinSegmentBytes,
                    kMaxSegmentBytes),
        require(in_range(options.receipt_window, kYear) ||
                    (receipts_may_last && options.receipt_window == Duration()),
                "the receipt window must be from 100 ms to a year, or zero for none"),
        require(rules.retention == Duration() || in_range(rules.retention, 100 * kYear),
                fmt::format("the {} must be from 100 ms to 100 years, or zero for none",
                            sessions ? "session expiry" : "retention")),
        require(!queue || in_range(rules.ack_timeout, kYear),
                "the acknowledgement timeout must be from 100 ms to a year"),
        require(rules.segment_age == Duration() || in_range(rules.segment_age, 100 * kYear),
                "a segment's age must be from 100 ms to 100 years, or zero for any"),
        check_range("the size of Kafka's settings", encode(destination.kafka).size(), 0,
                    kMaxKafkaSettingBytes),
        require(rules.when_full <= WhenFull::drop_oldest, "what to do when full is unknown")}) {
    if (!check) return check;
  }
  for (const std::string& filter : options.bindings) {
    if (Result<void> valid = routing::check_filter(filter); !valid) return valid;
    if (sessions && filter.starts_with("$dead")) {
      return require(false, "dead letters need a stream or a queue, which MQTT clients can work");
    }
  }
  return {};
}

Result<void> check_room(const Catalog& catalog, const Destination& added,
                        const Destination* replaced) {
  std::size_t partitions = 0;
  std::size_t binding_bytes = 0;
  const auto count = [&](const Destination& destination) {
    partitions += destination.options.partitions;
    for (const auto* filters : {&destination.options.bindings, &destination.unbound}) {
      for (const std::string& filter : *filters) binding_bytes += filter.size() + 8;
    }
  };
  count(added);
  for (const auto& [name, destination] : catalog.destinations) {
    if (&destination != replaced) count(destination);
  }
  if (partitions > kMaxClusterPartitions) {
    return fail(ErrorCode::too_large, fmt::format("the cluster would be over its limit of {} "
                                                  "partitions",
                                                  kMaxClusterPartitions));
  }
  if (binding_bytes > kMaxClusterBindingBytes) {
    return fail(ErrorCode::too_large, fmt::format("the cluster's bindings would be over their "
                                                  "limit of {} bytes",
                                                  kMaxClusterBindingBytes));
  }
  return {};
}

}  // namespace

Result<void> check_destination(const Catalog& catalog, const Destination& destination,
                               const Destination* replaced) {
  return check_options(destination, catalog.receipts_may_last).and_then([&] {
    return check_room(catalog, destination, replaced);
  });
}

}  // namespace weir::catalog
