#include "bench/sequence.h"

#include <fmt/core.h>

#include <array>
#include <memory>
#include <utility>

#include "bench/results.h"
#include "cli/traffic/traffic.h"
#include "core/base/frame.h"
#include "core/client/session.h"

namespace weir::bench {
namespace {

class SequencePublisher final : public traffic::Publisher {
 public:
  SequencePublisher(Environment environment, const ClientOptions& options,
                    const MessageSequence& sequence, std::uint64_t first, Completion<void> settled)
      : session_(environment, options),
        sequence_(sequence),
        next_(first),
        settled_(std::move(settled)) {}

  void publish(std::string payload) override {
    const std::uint64_t number = next_++;
    Message message{.topic = sequence_.topic, .payload = std::move(payload)};
    if (sequence_.with_ids) message.id = scattered_name(number);
    message.partition = static_cast<std::uint32_t>(number % sequence_.partitions);
    session_.publish(std::move(message), [this, number](const Result<Acknowledgement>& result) {
      settled_(judge(number, result));
    });
  }

 private:
  [[nodiscard]] Result<void> judge(std::uint64_t number,
                                   const Result<Acknowledgement>& result) const {
    const auto wrong = [&](std::string_view what) {
      return fail(ErrorCode::aborted,
                  fmt::format("message {} of '{}': {}", number, sequence_.topic, what));
    };
    if (!result) return wrong(result.error().message);
    if (result->copies.size() != 1) return wrong("it did not reach exactly one stream");
    const Outcome& outcome = result->copies.front().outcome;
    if (const auto* refused = std::get_if<Refused>(&outcome)) return wrong(refused->error.message);
    if (const auto* unknown = std::get_if<Unknown>(&outcome)) return wrong(unknown->cause.message);
    const auto& stored = std::get<Stored>(outcome);
    if (stored.offset != Offset(number / sequence_.partitions)) {
      return wrong(fmt::format("it has the offset {}", stored.offset.value));
    }
    if (number < sequence_.length && !stored.replayed) return wrong("it was not replayed");
    return {};
  }

  client::Session session_;
  const MessageSequence& sequence_;
  std::uint64_t next_;
  Completion<void> settled_;
};

traffic::Sample publish_range(const ClientOptions& options, const MessageSequence& sequence,
                              std::uint64_t first, std::uint64_t count, std::size_t in_flight) {
  real::Loop loop;
  const traffic::Shape shape{count, sequence.size, 1, in_flight, first};
  return must(traffic::drive(loop, shape, [&](Completion<void> settled) {
    return std::make_unique<SequencePublisher>(loop.environment(), options, sequence, first,
                                               std::move(settled));
  }));
}

}  // namespace

std::string scattered_name(std::uint64_t number) {
  constexpr std::string_view kHexDigits = "0123456789abcdef";
  const std::array<std::uint64_t, 2> halves{mix(1, number), mix(2, number)};
  std::string name = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  std::size_t digit = 0;
  for (char& letter : name) {
    if (letter == '-') continue;
    letter = kHexDigits[(halves[digit / 16] >> (digit % 16 * 4)) & 15U];
    ++digit;
  }
  return name;
}

double MessageSequence::extend(const ClientOptions& options, std::uint64_t count,
                               std::size_t in_flight) {
  const traffic::Sample sample = publish_range(options, *this, length, count, in_flight);
  length += count;
  return static_cast<double>(count) / sample.per_second;
}

void MessageSequence::expect_replayed(const ClientOptions& options, std::uint64_t first,
                                      std::uint64_t count) const {
  publish_range(options, *this, first, count, count);
}

void MessageSequence::expect_stored(Client& client) const {
  for (std::uint32_t partition = 0; partition < partitions; ++partition) {
    const Offset end((length + partitions - 1 - partition) / partitions);
    const Offset next = must(client.offsets(topic, partition)).next;
    if (next == end) continue;
    throw std::runtime_error(fmt::format("partition {} of '{}' ends at {}, not {}", partition,
                                         topic, next.value, end.value));
  }
}

}  // namespace weir::bench
