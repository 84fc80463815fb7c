#pragma once

#include <nlohmann/json.hpp>

#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sim/http/caller.h"
#include "sim/workloads/pace.h"

namespace weir::sim {

inline constexpr int kWebRegisters = 3;

/// A task that uses the HTTP API, through a node that it draws for each request. The object lives
/// outside the client's process, and goes on after a crash.
class HttpClient {
 public:
  HttpClient(Stage& stage, Application& host, const TaskPlan& task);

  void work(Session& session);
  /// Empties the queue, and reads the stream to its end.
  void drain(Session& session);

  Application& client;

 private:
  struct Answer {
    int status = 0;
    nlohmann::json body;
  };

  /// One task's connections.
  struct Link {
    Session& session;
    std::map<NodeId, HttpCaller> callers{};
    std::uint64_t turn = 0;
  };

  /// Nothing if no response came. Fails the run at a status that neither a fault explains nor
  /// `expected` lists.
  std::optional<Answer> ask(Link& link, HttpRequest request, Duration wait = {},
                            std::initializer_list<int> expected = {});
  /// Asks until the status is 200.
  nlohmann::json insist(Link& link, const HttpRequest& request);
  NodeId any_node();
  Duration any_wait();
  bool misbehaves() { return !stage_.faults_over && pace_.rng.percent(task_.mischief_percent); }

  void publish(Link& link);
  void publish_with_id(Link& link, std::uint64_t message);
  void publish_batch(Link& link);
  std::uint64_t new_message();
  void note_stored(std::uint64_t message, const nlohmann::json& result);
  /// Whether it was told that there is nothing more.
  bool read_by_cursor(Link& link);
  void read_as_consumer(Link& link);
  void listen(Link& link);

  void take(Link& link);
  void settle(Link& link, HttpDelivery& delivery, const std::string& lease);
  void use_state(Link& link);
  /// Asks for what its user has no right to.
  void trespass(Link& link);

  Stage& stage_;
  const TaskPlan& task_;
  HttpRecord& record_;
  Pace pace_;
  std::string consumer_;
  HttpReader& cursor_reader_;
  HttpReader& consumer_reader_;
  std::string cursor_ = "start";
  /// How many messages the consumer's open request has asked for.
  std::uint64_t awaited_ = 0;
  std::vector<std::uint64_t> identified_;
};

}  // namespace weir::sim
