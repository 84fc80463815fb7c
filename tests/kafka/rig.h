#pragma once

// Three nodes with Kafka in a simulated world, and a task that talks to them.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "core/frontends/kafka/server.h"
#include "sim/kafka/batches.h"
#include "sim/kafka/caller.h"
#include "sim/world/world.h"
#include "weir/client.h"

namespace weir::test {

using namespace kafka;
using namespace std::chrono_literals;
using namespace std::string_literals;
using sim::KafkaCaller;
using sim::KafkaNote;
using sim::pack;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

inline constexpr Duration kLongEnough = 2min;

/// Throws if there is no response.
template <class Request>
typename Request::Response ask(KafkaCaller& caller, const Request& request,
                               Version version = Request::kApi.newest) {
  caller.send(request, version);
  return caller.receive<Request>(kLongEnough, version).value();
}

/// These are about partition 0.
Produce::Answer produce(KafkaCaller& caller, const Bytes& records,
                        const std::string& topic = "log");
Fetch::Answer fetch(KafkaCaller& caller, std::int64_t from, const std::string& topic = "log",
                    Version version = Fetch::kApi.newest);
ListOffsets::Answer list_offset(KafkaCaller& caller, std::int64_t timestamp);
Status commit(KafkaCaller& caller, std::int64_t offset, const JoinGroup::Response& member = {});
std::int64_t committed(KafkaCaller& caller);
/// The server closes it without a word.
void expect_closed(KafkaCaller& caller);

class Kafka : public testing::Test {
 protected:
  ~Kafka() override { world.shut_down(); }

  /// Starts the nodes, makes the stream `log`, and runs `body` as a task with a native client.
  void run(const std::function<void(Client&)>& body);
  /// It lasts until `run` returns.
  KafkaCaller& dial(int node = 1);
  KafkaCaller& log_in(const std::string& user, const std::string& password,
                      Status expected = Status::none);
  /// The payloads of a stream's partition.
  static std::vector<std::string> held(Client& client, const std::string& stream = "log",
                                       std::uint32_t partition = 0);
  void crash(int node) { hosts_.at(node - 1)->crash(); }

  Config config;
  StreamOptions log{"log", {"log"}};
  sim::World world;
  sim::Process& outside = world.add_host("outside").spawn();

 private:
  std::vector<sim::Host*> hosts_;
  std::deque<KafkaCaller>* callers_ = nullptr;
};

}  // namespace weir::test
