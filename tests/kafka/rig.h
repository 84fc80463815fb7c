#pragma once

// Three nodes with Kafka in a simulated world, and a task that talks to them.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "core/frontends/kafka/server.h"
#include "sim/kafka/batches.h"
#include "sim/kafka/caller.h"
#include "sim/kafka/requests.h"
#include "sim/world/world.h"
#include "weir/client.h"

namespace weir::sim::kafka {

inline void PrintTo(const Value& value, std::ostream* out) { *out << value.describe(); }
inline void PrintTo(Status status, std::ostream* out) { *out << static_cast<int>(status); }

}  // namespace weir::sim::kafka

namespace weir::test {

using namespace sim::kafka;
using namespace std::chrono_literals;
using namespace std::string_literals;
using sim::KafkaCaller;
using sim::KafkaNote;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

inline constexpr Duration kLongEnough = 2min;

/// Throws if there is no response. No version means the newest.
Value ask(KafkaCaller& caller, const Request& request, std::optional<Version> version = {});

Value describe_topic(KafkaCaller& caller, const std::string& topic = "log");
/// These are about partition 0, and give its part of the response.
Value produce(KafkaCaller& caller, const std::string& records, const std::string& topic = "log");
/// By default in the newest version that names its topics.
Value fetch(KafkaCaller& caller, std::int64_t from, const std::string& topic = "log",
            Version version = 12);
Value list_offset(KafkaCaller& caller, std::int64_t timestamp);
Status commit(KafkaCaller& caller, std::int64_t offset, const Membership& who = {"crew"},
              const std::string& topic = "log");
std::int64_t committed(KafkaCaller& caller, const std::string& topic = "log");
std::vector<KafkaNote> notes_in(const Value& fetched);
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
  /// Adds the user `root`, with the password `r`, and gives the options of its native client.
  static ClientOptions secure(Client& client);
  /// The payloads of a stream's partition.
  static std::vector<std::string> held(Client& client, const std::string& stream = "log",
                                       std::uint32_t partition = 0);
  void crash(int node) { hosts_.at(node - 1)->crash(); }

  kafka::Config config;
  StreamOptions log{"log", {"log"}};
  sim::World world;
  sim::Process& outside = world.add_host("outside").spawn();

 private:
  std::vector<sim::Host*> hosts_;
  std::deque<KafkaCaller>* callers_ = nullptr;
  sim::Rng tags_{1};
};

}  // namespace weir::test
