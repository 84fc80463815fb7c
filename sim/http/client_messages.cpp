// The part of `HttpClient` that publishes, reads and subscribes.

#include <fmt/format.h>

#include <utility>

#include "sim/http/client.h"

namespace weir::sim {
namespace {

std::string web_topic(const HttpSend& send) {
  return std::string(kWebTopics) + (send.job ? "jobs" : "news");
}

std::string publish_target(const HttpSend& send, std::uint64_t message) {
  return fmt::format("/v1/publish?topic={}&key=k{}", web_topic(send), message % 5);
}

/// The statuses by which the manual promises that nothing was stored.
bool is_refusal(int status) {
  return (status >= 400 && status < 500 && status != 422) || status == 503;
}

void note_sights(HttpReader& reader, const nlohmann::json& page) {
  for (const nlohmann::json& each : page["messages"])
    reader.sights.push_back(
        {std::stoull(each["payload"].get<std::string>()), {each["partition"], each["offset"]}});
}

}  // namespace

std::uint64_t HttpClient::new_message() {
  record_.sends.push_back({pace_.rng.percent(50), stage_.journal.now()});
  return record_.sends.size();
}

void HttpClient::note_stored(std::uint64_t message, const nlohmann::json& result) {
  HttpSend& send = record_.sends[message - 1];
  if (result["destinations"].size() != (send.job ? 2 : 1)) {
    throw Failure{"http",
                  fmt::format("Message {} was acknowledged without all its copies.", message),
                  {result.dump()}};
  }
  for (const nlohmann::json& copy : result["destinations"]) {
    if (copy["name"] == kWebStream) send.places.emplace_back(copy["partition"], copy["offset"]);
  }
}

void HttpClient::publish(Link& link) {
  Rng& rng = pace_.rng;
  if (!identified_.empty() && rng.percent(15)) return publish_with_id(link, rng.pick(identified_));
  const std::uint64_t message = new_message();
  if (rng.percent(60)) return publish_with_id(link, identified_.emplace_back(message));
  HttpSend& send = record_.sends.back();
  const bool foreign = rng.percent(8);
  send.refused = send.forbidden = foreign;
  const auto answer = ask(link,
                          {"POST", publish_target(send, message), std::to_string(message),
                           foreign ? "Origin: https://other.example\r\n" : ""},
                          {}, {foreign ? 403 : 200});
  if (answer && answer->status == 200) note_stored(message, answer->body);
  send.refused = foreign || (answer && is_refusal(answer->status));
}

void HttpClient::publish_with_id(Link& link, std::uint64_t message) {
  note_stored(message, insist(link, {"POST", publish_target(record_.sends[message - 1], message),
                                     std::to_string(message),
                                     fmt::format("Idempotency-Key: m{}\r\n", message)}));
}

void HttpClient::publish_batch(Link& link) {
  std::vector<std::uint64_t> messages;
  nlohmann::json batch;
  for (std::uint64_t left = 1 + pace_.rng.below(4); left > 0; --left) {
    const std::uint64_t message = messages.emplace_back(new_message());
    batch["messages"].push_back({{"topic", web_topic(record_.sends.back())},
                                 {"value", message},
                                 {"key", fmt::format("k{}", message % 5)}});
  }
  HttpRequest request{"POST", "/v1/publish", batch.dump()};
  std::optional<Answer> answer;
  if (pace_.rng.percent(50)) {
    request.fields = fmt::format("Idempotency-Key: b{}\r\n", messages.front());
    answer = Answer{200, insist(link, request)};
  } else {
    answer = ask(link, request);
  }
  for (std::size_t place = 0; answer && place < messages.size(); ++place) {
    const nlohmann::json& result =
        answer->body.contains("results") ? answer->body["results"][place] : answer->body;
    if (answer->status == 200 || !result.contains("error")) note_stored(messages[place], result);
    record_.sends[messages[place] - 1].refused =
        is_refusal(answer->status) ||
        (result.contains("error") && result["error"]["outcome"] == "refused");
  }
}

bool HttpClient::read_by_cursor(Link& link) {
  const Duration wait = any_wait();
  const auto answer = ask(
      link,
      {"GET", fmt::format("/v1/streams/{}/messages?from={}&count={}&wait={}us", kWebStream, cursor_,
                          stage_.faults_over ? 500 : 1 + pace_.rng.below(30), wait.count())},
      wait);
  if (!answer || answer->status != 200) return false;
  note_sights(cursor_reader_, answer->body);
  cursor_ = answer->body["next"];
  return answer->body["messages"].empty();
}

void HttpClient::read_as_consumer(Link& link) {
  const Duration wait = any_wait();
  const bool commits_itself = pace_.rng.percent(25);
  const std::uint64_t count = stage_.faults_over ? 500 : 1 + pace_.rng.below(12);
  awaited_ = commits_itself ? 0 : count;
  const auto answer =
      ask(link,
          {"GET", fmt::format("/v1/streams/{}/messages?consumer={}&count={}&wait={}us&commit={}",
                              kWebStream, consumer_, count, wait.count(), !commits_itself)},
          wait, {409});
  awaited_ = 0;
  if (!answer || answer->status != 200) return;
  note_sights(consumer_reader_, answer->body);
  if (!commits_itself) return;
  ask(link,
      {"POST", fmt::format("/v1/streams/{}/consumers/{}/commit", kWebStream, consumer_),
       nlohmann::json{{"next", answer->body["next"]}}.dump()},
      {}, {409});
}

void HttpClient::listen(Link& link) {
  constexpr std::string_view kData = "data: ";
  HttpCaller caller(client.process()->environment(), http_address_of(any_node()));
  caller.send({"GET", fmt::format("/v1/subscribe?filter={}%23", kWebTopics)});
  const std::optional<HttpResponse> head = caller.receive(std::chrono::seconds(1));
  if (!head || head->status != 200) return;
  publish(link);
  while (const std::optional<std::string> event = caller.receive_event(task_.rest / 8)) {
    if (!event->starts_with(kData)) continue;
    record_.events.push_back(std::stoull(
        nlohmann::json::parse(event->substr(kData.size()))["payload"].get<std::string>()));
    if (pace_.rng.percent(30)) return;
  }
}

}  // namespace weir::sim
