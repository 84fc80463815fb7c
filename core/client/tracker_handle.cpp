// The blocking API of consumers and trackers.

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/client/bridge.h"

namespace weir {
namespace {

/// Joins the lists that `ask(index)` begins to get from each of the stream's partitions.
Result<std::vector<ConsumerInfo>> ask_partitions(Client& client, const std::string& stream,
                                                 const auto& ask) {
  const Result<StreamInfo> info = client.stream(stream);
  if (!info) return fail(info.error());
  std::vector<Future<Result<std::vector<ConsumerInfo>>>> asked;
  for (const PartitionInfo& partition : info->partitions) asked.push_back(ask(partition.index));
  std::vector<ConsumerInfo> all;
  for (auto& each : asked) {
    Result<std::vector<ConsumerInfo>> some = each.get();
    if (!some) return some;
    std::ranges::move(*some, std::back_inserter(all));
  }
  return all;
}

/// Describes the consumer in the given partition, or in every partition that has the consumer.
Result<std::vector<ConsumerInfo>> find_consumer(Client& client, detail::ClientCore& core,
                                                const std::string& stream, const std::string& name,
                                                std::optional<std::uint32_t> partition) {
  Result<std::vector<ConsumerInfo>> found =
      ask_partitions(client, stream, [&](std::uint32_t index) {
        return core.bridge().start(&client::Consumers::list_one, stream, index, name);
      });
  if (!found) return found;
  std::erase_if(
      *found, [&](const ConsumerInfo& info) { return partition && info.partition != *partition; });
  if (!found->empty()) return found;
  return fail(ErrorCode::not_found,
              fmt::format("'{}{}' has no consumer '{}'", stream,
                          partition ? fmt::format("/{}", *partition) : "", name));
}

}  // namespace

Result<Tracker> Client::tracker(const TrackerOptions& options) {
  return core_->bridge()
      .call<std::uint64_t>(
          [=](client::Session& s, auto done) { s.consumers().open(options, done); })
      .map([this](std::uint64_t id) { return Tracker(core_, id); });
}

Result<std::vector<ConsumerInfo>> Client::consumers(const std::string& stream) {
  return ask_partitions(*this, stream, [&](std::uint32_t index) {
    return core_->bridge().start(&client::Consumers::list, stream, index);
  });
}

Result<void> Client::reset_consumer(const std::string& stream, const std::string& consumer,
                                    ResetPoint to, std::optional<std::uint32_t> partition) {
  const auto found = find_consumer(*this, *core_, stream, consumer, partition);
  if (!found) return fail(found.error());
  for (const ConsumerInfo& info : *found) {
    wire::ResetConsumer step{consumer, std::nullopt, std::nullopt};
    if (to == ResetPoint(Edge::start)) step.position = Offset();
    if (const auto* offset = std::get_if<Offset>(&to)) step.position = *offset;
    if (const auto* time = std::get_if<WallTime>(&to)) {
      const Result<Offset> offset = offset_at(stream, info.partition, *time);
      if (!offset) return fail(offset.error());
      step.position = *offset;
    }
    if (Result<void> done =
            core_->bridge().call(&client::Consumers::order, stream, info.partition, step);
        !done)
      return done;
  }
  return {};
}

Result<Offset> Client::trim(const std::string& stream, std::uint32_t partition,
                            std::optional<Offset> before) {
  return core_->bridge().call(&client::Consumers::trim,
                              client::Place{wire::DestinationKind::stream, stream, partition},
                              before);
}

Result<void> Client::delete_consumer(const std::string& stream, const std::string& consumer) {
  auto found = find_consumer(*this, *core_, stream, consumer, std::nullopt);
  if (!found) return fail(found.error());
  // A partition with live claims will refuse, so ask it first, before any other loses its
  // positions.
  std::ranges::partition(*found, [](const ConsumerInfo& info) { return !info.claims.empty(); });
  for (const ConsumerInfo& info : *found) {
    Result<void> done = core_->bridge().call(&client::Consumers::order, stream, info.partition,
                                             wire::DeleteConsumer{consumer});
    if (!done) return done;
  }
  return {};
}

Tracker::Tracker(std::shared_ptr<detail::ClientCore> core, std::uint64_t id)
    : core_(std::move(core)), id_(id) {}

Tracker::Tracker(Tracker&&) noexcept = default;

Tracker& Tracker::operator=(Tracker&& other) noexcept {
  Tracker replaced(std::move(other));
  std::swap(core_, replaced.core_);
  std::swap(id_, replaced.id_);
  return *this;
}

Tracker::~Tracker() {
  if (core_) core_->bridge().start(&client::Consumers::close<client::Tracker>, id_);
}

Future<Result<TrackedBatch>> Tracker::fetch(Duration wait, std::optional<Offset> from) {
  return core_->bridge().start(id_, &client::Tracker::fetch, wait, from);
}

Future<Result<void>> Tracker::store(ClaimEpoch claim, Offset position) {
  return core_->bridge().start(id_, &client::Tracker::store, claim, position);
}

Future<Result<void>> Tracker::reset(ClaimEpoch claim, Offset position) {
  return core_->bridge().start(id_, &client::Tracker::reset, claim, position);
}

void Tracker::rewind() { core_->bridge().tell(id_, &client::Tracker::rewind); }

Result<void> Tracker::close() {
  return core_->bridge().call(&client::Consumers::close<client::Tracker>, id_);
}

}  // namespace weir
