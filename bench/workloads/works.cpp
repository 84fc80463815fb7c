#include "bench/workloads/works.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>
#include <vector>

#include "bench/results.h"
#include "tests/process/scratch.h"

namespace weir::bench {
namespace {

/// Expects each client's messages whole, once and in order.
class Audit {
 public:
  explicit Audit(const traffic::Shape& shape)
      : filler_(shape.size - sizeof(traffic::Label), traffic::kFiller), next_(shape.clients) {}

  void take(std::string_view payload) {
    traffic::Label label;
    payload.copy(reinterpret_cast<char*>(&label), sizeof label);
    if (payload.size() < sizeof label || payload.substr(sizeof label) != filler_ ||
        label.client >= next_.size() || label.number != next_[label.client]++) {
      throw std::runtime_error(fmt::format("message {} is wrong or out of order", taken_));
    }
    ++taken_;
  }
  [[nodiscard]] std::uint64_t taken() const { return taken_; }

 private:
  std::string filler_;
  std::vector<std::uint64_t> next_;
  std::uint64_t taken_ = 0;
};

}  // namespace

traffic::Sample publish_to(Store& store, const traffic::Shape& shape) {
  real::Loop loop;
  const auto before = store.processor_time();
  traffic::Sample sample = must(traffic::drive(loop, shape, store.publishers(loop.environment())));
  sample.cost = (store.processor_time() - before) / shape.messages;
  return sample;
}

traffic::Sample read_back(Store& store, const traffic::Shape& shape) {
  if (const std::uint64_t length = store.length(); length != shape.messages) {
    throw std::runtime_error(fmt::format("{} of {} messages are there", length, shape.messages));
  }
  const std::uint64_t page = FetchOptions().max_bytes / shape.size;
  real::Loop loop;
  Clock& clock = loop.environment().clock;
  Audit audit(shape);
  const std::unique_ptr<Cursor> cursor =
      store.cursor(loop.environment(), [&audit](std::string_view payload) { audit.take(payload); });
  traffic::Latencies latencies;
  const auto before = store.processor_time();
  const Stopwatch stopwatch;
  for (std::uint64_t read = 0; read < shape.messages; read += page) {
    const MonotonicTime asked = clock.now();
    cursor->read(std::min(page, shape.messages - read), [&loop] { loop.stop(); });
    loop.run();
    latencies.add(clock.now() - asked);
  }
  return {.per_second = static_cast<double>(audit.taken()) / stopwatch.seconds(),
          .p50 = latencies.percentile(50),
          .p99 = latencies.percentile(99),
          .cost = (store.processor_time() - before) / shape.messages};
}

traffic::Sample fan_out(Relay& relay, const traffic::Shape& shape, std::size_t subscribers) {
  real::Loop loop;
  Completion<void> delivered;
  std::vector<Audit> audits(subscribers, Audit(shape));
  // For each message in flight, how many subscribers have it.
  std::vector<std::size_t> lease_owners(shape.in_flight);
  std::vector<std::unique_ptr<Interface>> connections;
  for (Audit& audit : audits) {
    const Sink sink = [&](std::string_view payload) {
      std::size_t& count = lease_owners[audit.taken() % lease_owners.size()];
      audit.take(payload);
      if (++count < subscribers) return;
      count = 0;
      delivered({});
    };
    connections.push_back(relay.subscribe(loop.environment(), [&loop] { loop.stop(); }, sink));
    loop.run();
  }
  return must(traffic::drive(loop, shape, [&](Completion<void> settled) {
    delivered = std::move(settled);
    return relay.publishers(loop.environment())([](const Result<void>& sent) { must(sent); });
  }));
}

double bare_sync_rate(const std::filesystem::path& data, std::uint64_t syncs) {
  const std::string sector(512, traffic::kFiller);
  const test::Scratch scratch(data);
  const std::string path = scratch / "log";
  test::write_file(path, std::string(syncs * sector.size(), '\0'));
  const real::Descriptor file(test::checked(::open(path.c_str(), O_WRONLY | O_CLOEXEC), "open"));
  test::checked(::fsync(file.get()), "fsync");
  const Stopwatch stopwatch;
  for (std::uint64_t i = 0; i < syncs; ++i) {
    test::checked(::write(file.get(), sector.data(), sector.size()), "write");
    test::checked(::fdatasync(file.get()), "fdatasync");
  }
  return static_cast<double>(syncs) / stopwatch.seconds();
}

}  // namespace weir::bench
