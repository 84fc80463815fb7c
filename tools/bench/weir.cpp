#include <fmt/core.h>

#include <cstring>
#include <deque>
#include <stdexcept>

#include "core/client/session.h"
#include "real/loop.h"
#include "tools/bench/load.h"
#include "tools/bench/node.h"
#include "tools/bench/results.h"
#include "weir/connect.h"

namespace weir::bench {
namespace {

/// Opens each payload, so that reading back shows any loss, repeat or change of order.
struct Label {
  std::uint64_t producer = 0;
  std::uint64_t number = 0;
};

std::string payload_of(Label label, std::size_t size) {
  std::string payload(size, 'x');
  std::memcpy(payload.data(), &label, sizeof label);
  return payload;
}

/// One connection, which sends a new message for each that is acknowledged.
class Producer {
 public:
  Producer(Environment environment, const ClientOptions& options, const Load& load,
           std::uint64_t id, Callback finished)
      : session_(environment, options),
        size_(load.size),
        quota_(load.messages / load.connections),
        next_{id, 0},
        finished_(std::move(finished)) {}

  void publish() {
    session_.publish({.topic = "bench", .payload = payload_of(next_, size_)},
                     [this](Result<Acknowledgement> result) { settle(must(std::move(result))); });
    ++next_.number;
  }

 private:
  void settle(const Acknowledgement& acknowledgement) {
    if (acknowledgement.copies.size() != 1 || !acknowledgement.stored()) {
      throw std::runtime_error("Weir did not store a message");
    }
    if (next_.number < quota_) publish();
    if (++acknowledged_ == quota_) finished_();
  }

  client::Session session_;
  std::size_t size_;
  std::uint64_t quota_;
  Label next_;
  std::uint64_t acknowledged_ = 0;
  Callback finished_;
};

/// All connections share one thread, as those of redis-benchmark do.
double publish_all(const ClientOptions& options, const Load& load) {
  real::Loop loop;
  const Environment environment = loop.environment();
  std::size_t running = load.connections;
  std::deque<Producer> producers;
  for (std::size_t id = 0; id < load.connections; ++id) {
    producers.emplace_back(environment, options, load, id, [&] {
      if (--running == 0) loop.stop();
    });
  }
  const MonotonicTime start = environment.clock.now();
  for (Producer& producer : producers) {
    for (std::size_t i = 0; i < load.in_flight; ++i) producer.publish();
  }
  loop.run();
  const std::chrono::duration<double> elapsed = environment.clock.now() - start;
  return static_cast<double>(load.messages) / elapsed.count();
}

void verify(const ClientOptions& options, const Load& load) {
  Client client = connect(options);
  const Offset end = must(client.offsets("bench", 0)).next;
  if (end.value != load.messages) {
    throw std::runtime_error(fmt::format("Weir has {} of {} messages", end.value, load.messages));
  }
  std::vector<std::uint64_t> seen(load.connections);
  for (Offset next; next < end;) {
    for (const StoredMessage& stored :
         must(client.fetch({.stream = "bench", .from = next}).get())) {
      const std::string payload = stored.message.payload.value_or("");
      Label label;
      payload.copy(reinterpret_cast<char*>(&label), sizeof label);
      if (label.producer >= seen.size() || label.number >= load.messages / load.connections ||
          payload != payload_of({label.producer, seen[label.producer]++}, load.size)) {
        throw std::runtime_error(fmt::format("Weir has a wrong payload at offset {}", next.value));
      }
      ++next;
    }
  }
}

}  // namespace

double measure_weir(const Load& load) {
  LoneNode node(load.data);
  const ClientOptions options = node.options();
  must(connect(options).create_stream({.name = "bench", .bindings = {"bench"}}));
  const double rate = publish_all(options, load);
  node.restart();
  verify(options, load);
  return rate;
}

}  // namespace weir::bench
