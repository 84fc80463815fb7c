#include "core/client/tracking/crew.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace weir::tracking {
namespace {

constexpr Duration kPause = std::chrono::seconds(1);

TrackerOptions tracker_options(const ConsumerSettings& settings,
                               const ApplicationOptions& application) {
  return {
      .stream = settings.stream,
      .consumer = settings.name,
      .min_index = settings.min_index,
      .max_index_exclusive = settings.max_index_exclusive,
      .max_fetch_size = settings.max_fetch_size,
      .max_fetch_bytes = settings.max_fetch_bytes.value_or(application.max_fetch_bytes),
      .type_filter = settings.type_filter.empty()
                         ? ""
                         : fmt::format("(?:{})|{}", settings.type_filter, wire::kRetryType),
      .target = settings.filter_message_target ? std::optional(application.instance) : std::nullopt,
      .single_tracker = settings.single_tracker,
      .ignore_segment = settings.ignore_segment,
      .application = application.name};
}

}  // namespace

Result<void> Crew::add(const std::shared_ptr<Runtime>& runtime,
                       const std::shared_ptr<const PlannedConsumer>& consumer,
                       client::Bridge& bridge) {
  const ConsumerSettings& settings = consumer->settings;
  const auto stream = within<wire::DestinationMap>(
      *runtime, bridge, [name = settings.stream](client::Session& s, auto done) {
        s.admin().look_up(wire::DestinationKind::stream, name, done);
      });
  if (!stream) return fail(stream.error());
  const std::uint32_t all = stream->options.partitions;
  const std::uint32_t first =
      stream->earlier_partitions.empty() ? all : stream->earlier_partitions.front();
  if (first < all) {
    // Added partitions are opened first. So if partition 0 knows the consumer and an added one does
    // not, that one is younger than the consumer, and all of its messages are due.
    const auto known = within<client::Consumers::Infos>(
        *runtime, bridge, [consumer](client::Session& s, auto done) {
          s.consumers().list_one(consumer->settings.stream, 0, consumer->settings.name, done);
        });
    if (!known) return fail(known.error());
    for (std::uint32_t partition = first; partition < all; ++partition) {
      Result<void> opened = open({runtime, consumer, &bridge, 0, 0, partition}, !known->empty());
      if (!opened) return opened;
    }
  }
  for (std::uint32_t partition = 0; partition < first; ++partition) {
    Result<void> opened = open({runtime, consumer, &bridge, 0, 0, partition}, /*whole=*/false,
                               partition == 0 ? all : 0);
    if (!opened) return opened;
  }
  return {};
}

Result<void> Crew::open(TrackerContext place, bool whole, std::uint32_t partitions) {
  TrackerOptions options = tracker_options(place.settings(), place.runtime->options());
  options.partition = place.partition;
  if (whole) options.min_index = Offset();
  for (; place.number < place.settings().threads; ++place.number) {
    const Result<std::uint64_t> tracker = within<std::uint64_t>(
        *place.runtime, *place.bridge,
        [options](client::Session& s, auto done) { s.consumers().open(options, done); });
    if (!tracker) return fail(tracker.error());
    const auto identity = place.bridge->start(*tracker, &client::Tracker::consumer_id).get();
    if (!identity) return fail(identity.error());
    place.tracker = *tracker;
    place.consumer_id = *identity;
    members_.push_back({std::make_shared<TrackerLoop>(place), std::exchange(partitions, 0)});
  }
  return {};
}

void Crew::start(Runtime& runtime, bool late) {
  for (Member& member : members_) {
    if (member.ended) continue;
    member.ended = runtime.async([loop = member.loop, partitions = member.partitions, late] {
      if (late) loop->context().emit({.step = Step::claimed});
      return partitions == 0 ? loop->run([](std::uint32_t) {}) : run_first(*loop, partitions);
    });
  }
}

Crew Crew::follow(const TrackerContext& first, std::uint32_t partition) {
  for (Crew crew;;) {
    const auto number = static_cast<std::uint32_t>(crew.members_.size());
    const Result<void> opened = crew.open(
        {first.runtime, first.consumer, first.bridge, 0, 0, partition, number}, /*whole=*/true);
    crew.start(*first.runtime, /*late=*/true);
    if (opened) return crew;
    first.log(fmt::format("the new partition {} cannot be tracked yet: {}", partition,
                          opened.error().message));
    if (opened.error().code == ErrorCode::not_found || !first.runtime->rest(kPause)) return crew;
  }
}

bool Crew::runs() const {
  return std::ranges::any_of(members_,
                             [](const Member& member) { return !member.ended.value().ready(); });
}

Result<void> Crew::run_first(TrackerLoop& loop, std::uint32_t partitions) {
  const TrackerContext& first = loop.context();
  Runtime& runtime = *first.runtime;
  std::vector<Async<Crew>> added;
  Result<void> outcome = loop.run([&](std::uint32_t all) {
    for (; partitions < all; ++partitions)
      added.push_back(runtime.async([first, partitions] { return follow(first, partitions); }));
  });
  for (const Async<Crew>& each : added) {
    const Crew crew = each.get();
    while (crew.runs() && runtime.rest(kPause)) {
    }
    crew.interrupt();
    const Result<void> ended = crew.wait();
    if (outcome) outcome = ended;
  }
  return outcome;
}

void Crew::interrupt() const {
  for (const Member& member : members_) member.loop->interrupt_fetch();
}

Result<void> Crew::wait() const {
  Result<void> first;
  for (const Member& member : members_) {
    Result<void> ended = member.ended.value().get();
    if (first) first = std::move(ended);
  }
  return first;
}

}  // namespace weir::tracking
