#include "sim/kafka/notes.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

namespace weir::sim {
namespace {

kafka::Format format_sent_in(const std::string& value) {
  return static_cast<kafka::Format>(value.at(value.find(':') + 1) - '0');
}

}  // namespace

std::int64_t kafka_timestamp(std::size_t send) {
  constexpr std::size_t kYear2096 = 4'000'000'000'000;
  return static_cast<std::int64_t>((send % 41 == 37 ? kYear2096 : 1000) + 2 * send +
                                   5 * (send % 4));
}

KafkaNote kafka_note(std::size_t send, kafka::Format format, std::size_t padding) {
  // The value tells the format, so that a reader knows what to expect.
  KafkaNote note{fmt::format("{}:{}{}", send, static_cast<int>(format), std::string(padding, '.'))};
  if (send % 3 != 0) note.key = std::string(send % 5, 'k');
  note.timestamp = kafka_timestamp(send);
  if (format == kafka::Format::batched)
    note.headers = {{"of", std::to_string(send)}, {"none", std::nullopt}};
  return note;
}

KafkaSight sight_of(const KafkaNote& note, std::int32_t partition, kafka::Format format) {
  const std::size_t send = std::stoul(note.value.value());
  const kafka::Format sent_in = format_sent_in(*note.value);
  const KafkaNote sent = kafka_note(send, std::min(sent_in, format));
  const bool stamped = note.timestamp && sent_in != kafka::Format::plain;
  return {send, partition, note.offset,
          note.key == sent.key && note.headers == sent.headers &&
              (!stamped || note.timestamp == sent.timestamp)};
}

KafkaSight sight_of(const StoredMessage& stored, std::int32_t partition) {
  const Message& message = stored.message;
  const KafkaNote note{message.payload, message.key, message.headers, std::nullopt,
                       static_cast<std::int64_t>(stored.offset.value)};
  KafkaSight sight = sight_of(note, partition, kafka::Format::batched);
  sight.timestamp =
      format_sent_in(*message.payload) == kafka::Format::plain
          ? std::chrono::floor<std::chrono::milliseconds>(stored.timestamp.time_since_epoch())
                .count()
          : kafka_timestamp(sight.send);
  return sight;
}

}  // namespace weir::sim
