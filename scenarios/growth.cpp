#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "scenarios/scenarios.h"
#include "sim/deployment/services.h"

namespace weir::scenarios {
namespace {

using namespace std::chrono_literals;
using Place = std::pair<std::uint32_t, Offset>;

/// The first two are bound to the same topics, and only the second is trimmed. A handler sends one
/// message to the third for each message of the first.
constexpr const char* kParcels = "parcels";
constexpr const char* kScraps = "scraps";
constexpr const char* kLabels = "labels";

struct Parcel {
  static constexpr Event type{"growth.Parcel"};
  std::string name;
  WEIR_FIELDS(name)
};

struct GrowthNotes {
  std::vector<Message> identified;
  /// Where each message was acknowledged, by its stream and its name.
  std::map<std::pair<std::string, std::string>, Place> places;
  std::vector<std::string> scheduled;
  /// By partition, the furthest trim that was asked for, and the furthest that was acknowledged.
  std::map<std::uint32_t, Offset> trim_asked;
  std::map<std::uint32_t, Offset> trim_done;
};

Message parcel(const std::string& name, std::uint64_t key) {
  return {.topic = "parcels/in",
          .payload = fmt::format(R"({{"name":"{}"}})", name),
          .key = fmt::format("k{}", key),
          .headers = {{std::string(kTypeHeader), "growth.Parcel"}, {"name", name}}};
}

std::string name_of(const Message& message) {
  return std::string(header_of(message, "name").value());
}

void send_parcels(sim::Caller& sender, std::uint64_t round, GrowthNotes& notes) {
  struct Call {
    Message message;
    bool repeat = false;
    Future<Result<Acknowledgement>> answer;
  };
  std::vector<Call> calls;
  const std::size_t earlier = notes.identified.size();
  for (std::uint64_t left = 1 + sender.random(16); left > 0; --left) {
    const bool repeat = earlier > 0 && sender.random(3) == 0;
    Message message = repeat ? notes.identified[sender.random(earlier)]
                             : parcel(fmt::format("p{}.{}", round, left), sender.random(6));
    if (!repeat && sender.random(2) == 0) {
      message.id = name_of(message);
      notes.identified.push_back(message);
    }
    calls.push_back({message, repeat, sender.client().publish(message)});
    if (sender.random(4) == 0) sender.sleep(Duration(sender.random(40'000)));
  }
  // A key moves only to a partition with a higher number.
  std::map<std::pair<std::string, std::string>, Place> latest;
  for (auto& [message, repeat, answer] : calls) {
    const std::string name = name_of(message);
    for (const Copy& copy : answer.get().value_or(Acknowledgement()).copies) {
      const auto* stored = std::get_if<Stored>(&copy.outcome);
      if (stored == nullptr) continue;
      const Place place{copy.partition, stored->offset};
      sim::expect(notes.places.try_emplace({copy.destination, name}, place).first->second == place,
                  fmt::format("{} was acknowledged at two places of {}.", name, copy.destination));
      if (repeat || stored->replayed) continue;
      sim::expect(std::exchange(latest[{copy.destination, *message.key}], place) <= place,
                  fmt::format("{} overtook a message of its key in {}.", name, copy.destination));
    }
  }
}

void schedule_parcel(sim::Caller& sender, std::uint64_t round, GrowthNotes& notes) {
  // A message with an id is scheduled again in later rounds, mostly after its timer has fired.
  const bool identified = sender.random(2) == 0;
  const std::uint64_t number = identified ? sender.random(3) : round + 3;
  Message message = parcel(fmt::format("t{}", number), number);
  if (identified) message.id = name_of(message);
  if (!notes.identified.empty() && sender.random(3) == 0)
    message = notes.identified[sender.random(notes.identified.size())];
  const Duration delay(sender.random(400'000));
  if (sender.client().schedule(fmt::format("timer{}", round), delay, message).get())
    notes.scheduled.push_back(name_of(message));
}

/// So that some fire while only some nodes know of the new partitions.
void schedule_a_volley(sim::Caller& admin, std::uint64_t round, GrowthNotes& notes) {
  std::map<std::string, Future<Result<Scheduled>>> answers;
  for (int shot = 0; shot < 12; ++shot) {
    const std::string name = fmt::format("v{}.{}", round, shot);
    Message message = parcel(name, admin.random(6));
    message.id = name;
    answers.emplace(name, admin.client().schedule(name, Duration(admin.random(400'000)), message));
  }
  for (auto& [name, answer] : answers) {
    if (answer.get()) notes.scheduled.push_back(name);
  }
}

void grow_or_trim(sim::Caller& admin, std::uint64_t round, GrowthNotes& notes) {
  Client& client = admin.client();
  admin.sleep(Duration(admin.random(600'000)));
  const std::array names{kParcels, kParcels, kLabels, kScraps, kScraps};
  const std::string name = names.at(admin.random(names.size()));
  const Result<StreamInfo> stream = client.stream(name);
  if (!stream) return;
  const std::uint32_t partitions = stream->options.partitions;
  if (name != kScraps || admin.random(3) == 0) {
    if (partitions > 5) return;
    if (name != kLabels) schedule_a_volley(admin, round, notes);
    const Result<Spread> grown =
        client.update_stream(name, {.partitions = partitions + 1 + admin.random(2)});
    sometimes(grown.has_value(), "a stream is given more partitions");
    return;
  }
  const auto partition = static_cast<std::uint32_t>(admin.random(partitions));
  const Result<OffsetRange> range = client.offsets(kScraps, partition);
  if (!range) return;
  const Offset before(admin.random(range->next.value + 1));
  notes.trim_asked[partition] = std::max(notes.trim_asked[partition], before);
  if (!client.trim(kScraps, partition, before)) return;
  notes.trim_done[partition] = std::max(notes.trim_done[partition], before);
  sim::expect(
      before == Offset() || !client.fetch({kScraps, partition, before - 1}).get(),
      fmt::format("Offset {} of scraps/{} was read after its deletion.", before - 1, partition));
}

/// Where each message of a stream is.
std::map<std::string, Place> places_in(Client& client, const std::string& stream) {
  std::map<std::string, Place> places;
  for (const StoredMessage& stored : sim::read_stream(client, stream)) {
    const std::string name = name_of(stored.message);
    sim::expect(places.try_emplace(name, stored.message.partition.value(), stored.offset).second,
                fmt::format("{} is twice in {}.", name, stream));
  }
  return places;
}

void check_growth(sim::Caller& auditor, GrowthNotes& notes) {
  Client& client = auditor.client();
  std::map<std::string, std::map<std::string, Place>> held;
  for (const char* stream : {kParcels, kScraps}) held[stream] = places_in(client, stream);
  for (const auto& [what, place] : notes.places) {
    const auto& [stream, name] = what;
    const auto found = held[stream].find(name);
    const bool may_be_gone = stream == kScraps && place.second < notes.trim_asked[place.first];
    sim::expect(found == held[stream].end() ? may_be_gone : found->second == place,
                fmt::format("{} is not where {} acknowledged it.", name, stream));
  }
  for (const auto& [name, place] : held[kScraps]) {
    sim::expect(place.second >= notes.trim_done[place.first],
                name + " is back after its deletion.");
  }
  for (const std::string& name : notes.scheduled)
    sim::expect(held[kParcels].contains(name), name + " was scheduled, and never came.");
  // A partition that has no tracker yet shows no lag, so the run may not have waited for it.
  std::map<std::string, Place> labels = places_in(client, kLabels);
  for (int left = 60; left > 0 && labels.size() < held[kParcels].size(); --left) {
    auditor.sleep(1s);
    labels = places_in(client, kLabels);
  }
  for (const auto& [name, place] : held[kParcels]) {
    sim::expect(labels.contains(name),
                fmt::format("{}, in parcels/{}, was never handled.", name, place.first));
  }
}

void deploy_growth(sim::Deployment& deployment) {
  const auto notes = std::make_shared<GrowthNotes>();
  const auto build = [](ApplicationBuilder& builder) {
    builder.consumer({.name = "labeller", .stream = kParcels});
    builder.add([](const Parcel& each, Context& context) {
      context.publish(
          Message{.topic = "labels/out", .key = each.name, .headers = {{"name", each.name}}});
      context.sleep(5ms);
    });
  };
  deployment.stream({.name = kParcels, .bindings = {"parcels/#"}})
      .stream({.name = kScraps, .bindings = {"parcels/+"}, .partitions = 2, .segment_bytes = 1024})
      .stream({.name = kLabels, .bindings = {"labels/#"}})
      .application("labeller", build, {1, 2})
      .client("sender", [=](auto& sender, auto round) { send_parcels(sender, round, *notes); },
              {12, 24})
      .client("planner", [=](auto& sender, auto round) { schedule_parcel(sender, round, *notes); },
              {6, 14})
      .client("admin", [=](auto& admin, auto round) { grow_or_trim(admin, round, *notes); },
              {4, 10})
      .check("growth", [=](sim::Caller& auditor) { check_growth(auditor, *notes); });
}

}  // namespace

sim::Scenario growth() {
  return {
      .name = "growth",
      .deploy = deploy_growth,
      .summary =
          "Streams that are given more partitions and trimmed, under repeats, handlers and timers",
      .faults = usual_faults({{sim::FaultKind::rebind, 0}, {sim::FaultKind::client_crash, 5}})};
}

}  // namespace weir::scenarios
