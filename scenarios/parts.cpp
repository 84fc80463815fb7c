// This scenario is written as an application's own would be. Meters publish readings into a queue,
// and workers add them to a state, which is upgraded meanwhile, and answer each meter. A handler
// counts visits in the same state, and is upgraded too.

#include <fmt/format.h>

#include <map>
#include <memory>
#include <set>
#include <string>

#include "scenarios/scenarios.h"

namespace weir::scenarios {
namespace {

using sim::Caller;
using sim::MqttDevice;

struct Readings {
  static constexpr auto name = "readings";
  static constexpr int version = 1;
  static constexpr Scope scope = Scope::key;
  static std::string_view key(const std::string& meter) { return meter; }
  static std::uint64_t initial() { return 0; }
  static Result<std::uint64_t> apply(std::uint64_t count, const std::string& /*meter*/) {
    return count + 1;
  }
  static std::uint64_t query(std::uint64_t count, const std::string& /*meter*/) { return count; }
};

/// Stores the count as text.
struct ReadingsAsText {
  using Previous = Readings;
  static constexpr auto name = "readings";
  static constexpr int version = 2;
  static constexpr Scope scope = Scope::key;
  static std::string_view key(const std::string& meter) { return meter; }
  static std::string initial() { return "0"; }
  static Result<std::string> apply(const std::string& count, const std::string& /*meter*/) {
    return std::to_string(std::stoull(count) + 1);
  }
  static std::string query(const std::string& count, const std::string& /*meter*/) { return count; }
  static std::string migrate(std::uint64_t count) { return std::to_string(count); }
  static std::string upgrade_result(std::uint64_t count) { return std::to_string(count); }
  static std::uint64_t downgrade_result(const std::string& count) { return std::stoull(count); }
  static std::uint64_t downgrade_answer(const std::string& count) { return std::stoull(count); }
};

/// By meter, the readings that were sent, that were acknowledged, and that the meter was thanked
/// for.
struct MeterNotes {
  std::map<std::string, std::set<std::string>> sent;
  std::map<std::string, std::set<std::string>> acknowledged;
  std::map<std::string, std::set<std::string>> thanked;
};

template <class R>
Result<void> count_reading(Client& client, const std::string& meter, const std::string& reading) {
  const auto outcome = StateClient<R>(client, "readings").execute(reading, meter);
  // The other version has counted it, if its id is taken.
  const auto* refused = std::get_if<Refused>(&outcome);
  if (refused != nullptr && refused->error.code != ErrorCode::conflict) return fail(refused->error);
  if (const auto* unknown = std::get_if<Unknown>(&outcome)) return fail(unknown->cause);
  return {};
}

Result<void> book_reading(Caller& worker, const Delivery& delivery) {
  const std::string meter = delivery.message.topic.substr(std::string_view("readings/").size());
  const std::string& reading = delivery.message.payload.value();
  sometimes(delivery.deliveries > 1, "a reading is delivered again");
  Client& client = worker.client();
  return count_reading<Readings>(client, meter, reading)
      .or_else([&](const Error& why) -> Result<void> {
        sometimes(why.code == ErrorCode::incompatible, "a worker meets the retired version");
        if (why.code != ErrorCode::incompatible) return fail(why);
        return count_reading<ReadingsAsText>(client, meter, reading);
      })
      .and_then([&] { return client.publish({"thanks/" + meter, reading}).get(); })
      .and_then([](const Acknowledgement& told) -> Result<void> {
        return told.stored() ? Result<void>() : fail(ErrorCode::unavailable, "it was not stored");
      });
}

void check_meters(Caller& auditor, MeterNotes& notes) {
  StateClient<ReadingsAsText> counts(auditor.client(), "readings");
  for (const auto& [meter, sent] : notes.sent) {
    const std::set<std::string>& thanked = notes.thanked[meter];
    sim::expect(std::ranges::includes(thanked, notes.acknowledged[meter]),
                meter + " was not thanked for a reading that was acknowledged.");
    sim::expect(std::ranges::includes(sent, thanked), meter + " was thanked for too much.");
    Result<std::string> count = counts.query(meter);
    // A plan that has been shrunk may have no upgrade.
    if (!count && count.error().code == ErrorCode::incompatible) {
      count = StateClient<Readings>(auditor.client(), "readings").query(meter).map([](auto number) {
        return std::to_string(number);
      });
    }
    sim::expect(count == std::to_string(thanked.size()),
                "The count of " + meter + " is not the number of its readings.");
  }
}

struct Visit {
  static constexpr Event type{"parts.Visit"};
  std::uint64_t round = 0;
  void serialize(auto& archive) { archive(round); }
};

struct VisitCounted {
  static constexpr Event type{"parts.VisitCounted"};
  std::string count;
  void serialize(auto& archive) { archive(count); }
};

/// A redelivery may go to the other version, which must learn the same count.
template <class R>
struct VisitCounter {
  static constexpr auto name = "VisitCounter";

  void handle(const Visit& /*visit*/, Context& context) const {
    const auto count = context.execute<R>("readings", "visits").value();
    context.sleep(std::chrono::milliseconds(300));
    context.publish(VisitCounted{fmt::to_string(count)});
  }
  static void build(ApplicationBuilder& builder) {
    builder.consumer({.name = "visits"}).add(VisitCounter{});
  }
};

void check_visits(Application& auditor) {
  std::set<std::string> counts;
  for (const VisitCounted& each : sim::logged<VisitCounted>(auditor)) counts.insert(each.count);
  for (std::size_t count = sim::logged<Visit>(auditor).size(); count > 0; --count)
    sim::expect(counts.contains(fmt::to_string(count)),
                fmt::format("No visit was number {}.", count));
}

void deploy_parts(sim::Deployment& deployment) {
  const auto notes = std::make_shared<MeterNotes>();
  const auto read = [notes](MqttDevice& meter, std::uint64_t round) {
    const std::string reading = std::to_string(round);
    notes->sent[meter.id()].insert(reading);
    if (meter.publish("readings/" + meter.id(), reading))
      notes->acknowledged[meter.id()].insert(reading);
  };
  const auto receive = [notes](MqttDevice& meter, const Message& thanks) {
    if (thanks.topic == "thanks/" + meter.id())
      notes->thanked[meter.id()].insert(thanks.payload.value());
  };
  deployment
      .queue({.name = "readings-in",
              .bindings = {"readings/#"},
              .ack_timeout = std::chrono::seconds(3)})
      .state<Readings>({.name = "readings"})
      .upgrade_state<ReadingsAsText>("readings")
      .device("meter",
              {.act = read, .filters = {"thanks/#"}, .receive = receive, .rounds = {6, 12}})
      .worker("bookkeeper", {.queue = "readings-in", .prefetch = 2}, book_reading)
      .application("counter", VisitCounter<Readings>::build, {1, 2})
      .upgrade_application("counter", VisitCounter<ReadingsAsText>::build)
      .workload(
          "visitor",
          [](Application& visitor, std::uint64_t round) { visitor.publish(Visit{round}).get(); },
          {6, 12})
      .invariant("visits", check_visits)
      .check("counts", [notes](Caller& auditor) { check_meters(auditor, *notes); });
}

}  // namespace

sim::Scenario parts() {
  return {.name = "parts",
          .deploy = deploy_parts,
          .summary = "MQTT devices, queue workers, and a handler and a reducer that are upgraded"};
}

}  // namespace weir::scenarios
