#pragma once

// A topic's settings, as Kafka names them. One is taken if the stream gives at least what it asks.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "core/frontends/kafka/compression.h"
#include "core/frontends/kafka/messages/topics.h"
#include "core/wire/admin.h"

namespace weir::kafka {

/// What some settings change of a stream.
struct Alteration {
  StreamUpdate update{};
  wire::KafkaUpdate kafka{};
};

/// `stream` may be one that is yet to be made, and needs only its options.
Checked<Alteration> alter(const wire::DestinationMap& stream, const std::vector<Setting>& settings,
                          std::size_t max_message_bytes);
/// `settings`, after each of the others without a value.
std::vector<Setting> over_defaults(const std::vector<Setting>& settings);
std::vector<Described> describe_settings(const wire::DestinationMap& stream,
                                         std::size_t max_message_bytes);

/// How the stream's records are to be fetched. Nothing means as they were produced.
std::optional<Compression> compression_of(const wire::DestinationMap& stream);
/// The limit that the stream's settings put on a batch as it is sent, if they do.
std::optional<std::size_t> max_batch_bytes_of(const wire::DestinationMap& stream);

}  // namespace weir::kafka
