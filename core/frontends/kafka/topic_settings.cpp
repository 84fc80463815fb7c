#include "core/frontends/kafka/topic_settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "core/frontends/kafka/numbers.h"

namespace weir::kafka {
namespace {

using Type = Described::Type;
using std::chrono::milliseconds;

constexpr std::string_view kForEver = "9223372036854775807";
constexpr milliseconds kShortestTime{100};
constexpr milliseconds kLongestTime = std::chrono::hours(24 * 365 * 100);
constexpr std::size_t kMaxValueBytes = 32;
/// Kafka's own default is a round size and this.
constexpr std::size_t kBatchFramingBytes = 12;
/// Indexed by `Compression`.
constexpr std::array<std::string_view, 5> kCompressions{"uncompressed", "gzip", "snappy", "lz4",
                                                        "zstd"};

struct KnownSetting {
  std::string_view name;
  Type type;
  /// `describe_settings` has the defaults that depend on the stream.
  std::string_view usual{};
  /// If not empty, why no value but the usual one is taken.
  std::string_view fixed{};
};

/// Those that `apply` does not name ask for nothing that a stream could fail to give: they tune
/// compaction or Kafka's own files, or allow a loss that never happens.
constexpr std::array kKnownSettings{
    KnownSetting{"cleanup.policy", Type::list, "delete", "compaction is not supported"},
    KnownSetting{"compression.type", Type::text, "producer"},
    KnownSetting{"delete.retention.ms", Type::int64, "86400000"},
    KnownSetting{"file.delete.delay.ms", Type::int64, "0"},
    KnownSetting{"flush.messages", Type::int64, "1"},
    KnownSetting{"flush.ms", Type::int64, "0"},
    KnownSetting{"follower.replication.throttled.replicas", Type::list, "",
                 "replication is never throttled"},
    KnownSetting{"index.interval.bytes", Type::int32, "32768"},
    KnownSetting{"leader.replication.throttled.replicas", Type::list, "",
                 "replication is never throttled"},
    KnownSetting{"local.retention.bytes", Type::int64, "-2", "there is no remote storage"},
    KnownSetting{"local.retention.ms", Type::int64, "-2", "there is no remote storage"},
    KnownSetting{"max.compaction.lag.ms", Type::int64, kForEver},
    KnownSetting{"max.message.bytes", Type::int32},
    KnownSetting{"message.downconversion.enable", Type::boolean, "true",
                 "old formats are always served"},
    KnownSetting{"message.format.version", Type::text, "3.0-IV1"},
    KnownSetting{"message.timestamp.after.max.ms", Type::int64, kForEver, "any timestamp is taken"},
    KnownSetting{"message.timestamp.before.max.ms", Type::int64, kForEver,
                 "any timestamp is taken"},
    KnownSetting{"message.timestamp.difference.max.ms", Type::int64, kForEver,
                 "any timestamp is taken"},
    KnownSetting{"message.timestamp.type", Type::text, "CreateTime",
                 "records keep their producers' timestamps"},
    KnownSetting{"min.cleanable.dirty.ratio", Type::fraction, "0.5"},
    KnownSetting{"min.compaction.lag.ms", Type::int64, "0"},
    KnownSetting{"min.insync.replicas", Type::int32},
    KnownSetting{"preallocate", Type::boolean, "false"},
    KnownSetting{"remote.storage.enable", Type::boolean, "false", "there is no remote storage"},
    KnownSetting{"retention.bytes", Type::int64, "-1"},
    KnownSetting{"retention.ms", Type::int64, "-1"},
    KnownSetting{"segment.bytes", Type::int32},
    KnownSetting{"segment.index.bytes", Type::int32, "10485760"},
    KnownSetting{"segment.jitter.ms", Type::int64, "0"},
    KnownSetting{"segment.ms", Type::int64, kForEver},
    KnownSetting{"unclean.leader.election.enable", Type::boolean, "false"}};

tl::unexpected<Refusal> invalid(std::string why) {
  return refuse(Status::invalid_config, std::move(why));
}

std::uint32_t quorum_of(const wire::DestinationMap& stream) {
  return stream.options.replicas / 2 + 1;
}

/// Zero stands for no limit.
Duration time_limit(std::int64_t ms) {
  return ms < 0 || ms > kLongestTime.count() ? Duration()
                                             : std::max(milliseconds(ms), kShortestTime);
}

Checked<void> check_form(const KnownSetting& known, const std::string& value) {
  if (!known.fixed.empty()) {
    if (value == known.usual) return {};
    return invalid(fmt::format("{}, so {} must be '{}'", known.fixed, known.name, known.usual));
  }
  const auto require = [&known](bool holds, std::string_view form) -> Checked<void> {
    if (holds) return {};
    return invalid(fmt::format("{} must be {}", known.name, form));
  };
  if (known.name == "compression.type") {
    return require(value == known.usual || std::ranges::count(kCompressions, value) > 0,
                   fmt::format("one of {}, {}", known.usual, fmt::join(kCompressions, ", ")));
  }
  const std::int64_t least = known.usual == "-1" ? -1 : 0;
  switch (known.type) {
    case Type::boolean:
      return require(value == "true" || value == "false", "true or false");
    case Type::int32:
      return require(number_in<std::int32_t>(value).value_or(0) > 0,
                     "a number from 1 to 2147483647");
    case Type::int64:
      return require(number_in<std::int64_t>(value) >= least,
                     fmt::format("a whole number from {} up", least));
    case Type::fraction: {
      const std::optional<double> number = number_in<double>(value);
      return require(number >= 0 && number <= 1, "a number from 0 to 1");
    }
    default:
      return {};
  }
}

/// An empty `value` means the default. Any other has its form.
Checked<void> apply(Alteration& change, const wire::DestinationMap& stream, std::string_view name,
                    const std::string& value, std::size_t max_message_bytes) {
  const std::int64_t number = number_in<std::int64_t>(value).value_or(-1);
  if (name == "retention.ms") {
    change.update.retention = time_limit(number);
    return {};
  }
  if (name == "retention.bytes") {
    // Far beyond any disk, and still no overflow.
    constexpr std::int64_t kLargest = std::int64_t{1} << 52U;
    const std::int64_t each =
        number < 0 || number > kLargest ? 0 : std::max<std::int64_t>(number, 1);
    change.update.max_bytes = static_cast<std::uint64_t>(each) * stream.options.partitions;
    return {};
  }
  if (name == "segment.ms") change.kafka.segment_age = time_limit(number);
  if (name == "segment.bytes") change.kafka.segment_bytes = std::max<std::int64_t>(number, 0);
  if (name == "min.insync.replicas" && number > quorum_of(stream)) {
    return invalid(
        fmt::format("a write is acknowledged once {} of the topic's {} replicas have synced it, so "
                    "min.insync.replicas can be no more than that",
                    quorum_of(stream), stream.options.replicas));
  }
  if (name == "max.message.bytes" &&
      std::cmp_greater(number, max_message_bytes + kBatchFramingBytes)) {
    return invalid(
        fmt::format("max.message.bytes can be no more than the node's max-message-bytes, {}",
                    max_message_bytes));
  }
  change.kafka.settings[std::string(name)] = value;
  return {};
}

const std::string* given(const wire::DestinationMap& stream, std::string_view name) {
  const auto found = stream.kafka.find(std::string(name));
  return found == stream.kafka.end() ? nullptr : &found->second;
}

}  // namespace

Checked<Alteration> alter(const wire::DestinationMap& stream, const std::vector<Setting>& settings,
                          std::size_t max_message_bytes) {
  Alteration change;
  for (const auto& [name, value] : settings) {
    const auto* known = std::ranges::find(kKnownSettings, name, &KnownSetting::name);
    if (known == kKnownSettings.end())
      return invalid(fmt::format("the setting {} is not supported", name));
    if (value && value->size() > kMaxValueBytes)
      return invalid(fmt::format("the value of {} is too long", name));
    const Checked<void> applied =
        (value ? check_form(*known, *value) : Checked<void>()).and_then([&, &text = value] {
          return apply(change, stream, known->name, text.value_or(""), max_message_bytes);
        });
    if (!applied) return tl::unexpected(applied.error());
  }
  return change;
}

std::vector<Setting> over_defaults(const std::vector<Setting>& settings) {
  std::vector<Setting> all;
  all.reserve(kKnownSettings.size() + settings.size());
  for (const KnownSetting& known : kKnownSettings)
    all.push_back({std::string(known.name), std::nullopt});
  all.insert(all.end(), settings.begin(), settings.end());
  return all;
}

std::vector<Described> describe_settings(const wire::DestinationMap& stream,
                                         std::size_t max_message_bytes) {
  const wire::Rules& rules = stream.rules;
  std::vector<Described> all;
  for (const KnownSetting& known : kKnownSettings) {
    Described& setting =
        all.emplace_back(Described{std::string(known.name), std::string(known.usual),
                                   Described::Source::by_default, known.type});
    const auto choose = [&setting](auto value) {
      setting.value = fmt::to_string(value);
      setting.source = Described::Source::topic;
    };
    if (known.name == "max.message.bytes") setting.value = std::to_string(max_message_bytes);
    if (known.name == "min.insync.replicas") setting.value = std::to_string(quorum_of(stream));
    if (known.name == "segment.bytes") setting.value = std::to_string(stream.options.segment_bytes);
    if (known.name == "retention.ms" && rules.retention != Duration())
      choose(std::chrono::ceil<milliseconds>(rules.retention).count());
    if (known.name == "retention.bytes" && rules.max_bytes != 0)
      choose((rules.max_bytes - 1) / stream.options.partitions + 1);
    if (const std::string* value = given(stream, known.name)) choose(*value);
  }
  return all;
}

std::optional<Compression> compression_of(const wire::DestinationMap& stream) {
  const std::string* name = given(stream, "compression.type");
  const auto* found =
      name != nullptr ? std::ranges::find(kCompressions, *name) : kCompressions.end();
  if (found == kCompressions.end()) return std::nullopt;
  return static_cast<Compression>(found - kCompressions.begin());
}

std::optional<std::size_t> max_batch_bytes_of(const wire::DestinationMap& stream) {
  const std::string* bytes = given(stream, "max.message.bytes");
  return bytes != nullptr ? number_in<std::size_t>(*bytes) : std::nullopt;
}

}  // namespace weir::kafka
