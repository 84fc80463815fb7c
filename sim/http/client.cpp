#include "sim/http/client.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

namespace weir::sim {

using namespace std::chrono_literals;

HttpClient::HttpClient(Stage& stage, Application& host, const TaskPlan& task)
    : client(host),
      stage_(stage),
      task_(task),
      record_(stage.journal.evidence.http),
      pace_(stage, task),
      consumer_(fmt::format("reader{}", stage.http_clients.size() + 1)),
      cursor_reader_(record_.readers.emplace_back(HttpReader{.by_cursor = true})),
      consumer_reader_(record_.readers.emplace_back()) {}

void HttpClient::work(Session& session) {
  Link link{session};
  consumer_reader_.interrupted += std::exchange(awaited_, 0);
  while (pace_.next_round(session)) {
    const std::uint64_t choice = pace_.rng.below(100);
    if (choice < 35) {
      publish(link);
    } else if (choice < 45) {
      publish_batch(link);
    } else if (choice < 68) {
      take(link);
    } else if (choice < 74) {
      read_by_cursor(link);
    } else if (choice < 86) {
      read_as_consumer(link);
    } else if (choice < 90) {
      listen(link);
    } else if (choice < 93 && stage_.plan.secured) {
      trespass(link);
    } else {
      use_state(link);
    }
  }
}

void HttpClient::drain(Session& session) {
  Link link{session};
  while (!read_by_cursor(link)) {
  }
  cursor_reader_.drained = true;
  for (bool level = false; !level;) {
    read_as_consumer(link);
    const auto shown =
        ask(link, {"GET", fmt::format("/v1/streams/{}/consumers/{}", kWebStream, consumer_)}, {},
            {404});
    level = shown && shown->status == 200 && shown->body["lag"] == 0 &&
            shown->body["partitions"].size() == kWebPartitions;
  }
  consumer_reader_.drained = true;
  for (;; take(link)) {
    const nlohmann::json counts =
        insist(link, {"GET", fmt::format("/v1/queues/{}", kWebQueue)})["counts"];
    if (!counts.is_null() && counts["ready"] == 0 && counts["leased"] == 0 &&
        counts["delayed"] == 0)
      break;
    session.sleep(kRetryPause);
  }
  record_.queue_drained = true;
}

NodeId HttpClient::any_node() { return NodeId(1 + pace_.rng.below(stage_.plan.all_nodes())); }

Duration HttpClient::any_wait() {
  return pace_.rng.percent(50) ? 0ms : std::chrono::milliseconds(pace_.rng.below(400));
}

std::optional<HttpClient::Answer> HttpClient::ask(Link& link, HttpRequest request, Duration wait,
                                                  std::initializer_list<int> expected) {
  Rng& rng = pace_.rng;
  // Once the faults are over it tries the nodes in turn, and stays with one that answers.
  const NodeId node = !stage_.faults_over     ? any_node()
                      : !link.callers.empty() ? link.callers.begin()->first
                                              : NodeId(1 + ++link.turn % stage_.plan.all_nodes());
  if (const auto old = link.callers.find(node); old != link.callers.end() && old->second.closed())
    link.callers.erase(old);
  HttpCaller& caller =
      link.callers.try_emplace(node, client.process()->environment(), http_address_of(node))
          .first->second;
  request.chunked = request.method == "POST" && rng.percent(20);
  const bool last = !stage_.faults_over && rng.percent(15);
  if (last) request.fields += "Connection: close\r\n";
  const bool hangs_up = misbehaves() && rng.percent(50);
  if (hangs_up && rng.percent(50)) caller.stop_reading();
  caller.send(request);
  const std::optional<HttpResponse> response =
      caller.receive(hangs_up ? rng.between(0us, 30ms) : wait + rng.between(1500ms, 6s));
  if (!response || hangs_up || response->status >= 429 ||
      response->head.find("Connection: close") != std::string::npos)
    link.callers.erase(node);
  const std::string what =
      fmt::format("{} {} at n{}: {}", request.method, request.target, node,
                  response ? fmt::format("{} {}", response->status,
                                         response->body.substr(0, response->body.size() - 1))
                           : "no response");
  stage_.journal.note(link.session.task(), what);
  if (!response || response->status != 200) link.session.note_obstacle(what);
  if (!response) {
    link.session.sleep(rng.between(0us, hangs_up ? 1ms : kRetryPause / 4));
    return std::nullopt;
  }
  constexpr std::array kPassing{408, 429, 502, 503, 504};
  // A node may have yet to hear of the user.
  const bool passes = std::ranges::count(kPassing, response->status) > 0 ||
                      (stage_.plan.secured && (response->status == 401 || response->status == 403));
  if (response->status != 200 && !passes && std::ranges::count(expected, response->status) == 0)
    throw Failure{
        "http", fmt::format("{} got a status that nothing explains.", link.session.task()), {what}};
  if (passes) link.callers.erase(node);
  Answer answer{response->status, nlohmann::json::parse(response->body)};
  if (passes) link.session.sleep(rng.between(0us, kRetryPause));
  return answer;
}

nlohmann::json HttpClient::insist(Link& link, const HttpRequest& request) {
  for (;;) {
    if (const auto answer = ask(link, request); answer && answer->status == 200)
      return answer->body;
  }
}

void HttpClient::trespass(Link& link) {
  // A node that has yet to hear of any user lets everyone in, and lists none.
  if (const auto answer = ask(link, {"GET", "/v1/users"});
      answer && answer->status == 200 && !answer->body["users"].empty()) {
    throw Failure{"access",
                  "An HTTP client that is no administrator has listed the users.",
                  {answer->body.dump()}};
  }
}

void HttpClient::use_state(Link& link) {
  Rng& rng = pace_.rng;
  const std::string path = fmt::format("/v1/states/{}/", kWebState);
  const std::string key = fmt::format("k{}", rng.below(kWebRegisters));
  if (rng.percent(40)) {
    const Moment asked = stage_.journal.now();
    if (const auto answer = ask(link, {"POST", path + "query", "read " + key});
        answer && answer->status == 200)
      record_.queries.push_back({key, asked, answer->body["result"]});
    return;
  }
  const bool repeats = !record_.writes.empty() && rng.percent(25);
  if (!repeats) record_.writes.push_back({key});
  const std::uint64_t token =
      repeats ? 1 + rng.below(record_.writes.size()) : record_.writes.size();
  HttpWrite& write = record_.writes[token - 1];
  const nlohmann::json receipt =
      insist(link, {"POST", path + "execute", fmt::format("write {} {}", write.key, token),
                    fmt::format("Idempotency-Key: w{}\r\n", token)});
  write.acknowledged = std::min(write.acknowledged, stage_.journal.now());
  write.previous.push_back(receipt["result"]);
}

}  // namespace weir::sim
