#include "sim/checks/streams/live_routes.h"

#include <algorithm>

#include "core/base/archive.h"
#include "core/base/frame.h"
#include "core/wire/protocol.h"

namespace weir::sim {
namespace {

bool lags(const Passage& passage, Duration since, Duration until) {
  return std::ranges::any_of(
      passage.lags, [&](const Passage::Span& lag) { return lag.from <= until && lag.to >= since; });
}

/// A node's front ends dial the other nodes too, but carry neither subscriptions nor live messages
/// on the node's behalf.
bool is_peer_link(const Passage& passage) {
  const std::string& opening = passage.opening;
  if (opening.size() < kFrameHeaderBytes || opening.size() < frame_size(opening)) return false;
  const std::optional<wire::Frame> frame = decode<wire::Frame>(
      Bytes(opening.substr(kFrameHeaderBytes, frame_size(opening) - kFrameHeaderBytes)));
  const auto* hello = frame ? std::get_if<wire::Hello>(&*frame) : nullptr;
  return hello != nullptr && hello->peer && !hello->knocks;
}

}  // namespace

LiveRoutes::LiveRoutes(const Evidence& evidence) : evidence_(evidence) {
  for (const Passage& each : evidence.passages) {
    if (std::ranges::count(evidence.nodes, each.from) > 0 && !is_peer_link(each)) continue;
    by_hosts_[{each.from, each.to}].push_back(&each);
    by_reader_[each.reader] = &each;
  }
}

const LiveRoutes::Passages& LiveRoutes::between(std::string_view from, std::string_view to) const {
  static const Passages none;
  const auto found = by_hosts_.find({from, to});
  return found == by_hosts_.end() ? none : found->second;
}

std::vector<std::string_view> LiveRoutes::relays_of(const Operation& publish) const {
  const auto may_have_carried = [&publish](const Passage* each) {
    return each->first_read <= publish.completed.time && each->last_written >= publish.invoked.time;
  };
  std::vector<std::string_view> relays;
  for (const std::string& node : evidence_.nodes) {
    if (std::ranges::any_of(between(publish.host(), node), may_have_carried))
      relays.push_back(node);
  }
  return relays;
}

LiveRoutes::Passages LiveRoutes::homes_of(const Operation& subscribe) const {
  Passages homes;
  for (const EndpointId reader : std::get<call::Subscribe>(subscribe.call).answered_by) {
    if (const auto found = by_reader_.find(reader); found != by_reader_.end())
      homes.push_back(found->second);
  }
  return homes;
}

bool LiveRoutes::linked(std::string_view from, std::string_view to, Duration since,
                        Duration until) const {
  return std::ranges::any_of(between(from, to), [&](const Passage* link) {
    if (link->first_read > since || link->last_written <= until) return false;
    // A node forgets the subscriptions of a peer that is silent for the link timeout, by a clock
    // that may be fast. Then it asks for them, unless it has just done so.
    Duration begun = link->first_read;
    for (const Passage::Span& silence : link->silences) {
      if (silence.from <= until && silence.to - silence.from >= evidence_.link_timeout / 2)
        begun = silence.to + evidence_.link_timeout / 4;
      // The dialler may still be waiting for its welcome.
      if (silence.from <= begun + kSettle) begun = std::max(begun, silence.to);
    }
    for (const Passage::Span& lag : link->lags) {
      if (lag.from <= begun + kSettle) begun = std::max(begun, lag.to);
    }
    return begun + kSettle <= since && !lags(*link, since, until);
  });
}

bool LiveRoutes::unlinked(std::string_view from, std::string_view to,
                          const Operation& publish) const {
  return std::ranges::all_of(between(from, to), [&publish](const Passage* link) {
    return link->writer_closed < publish.invoked.time || link->first_read > publish.completed.time;
  });
}

bool LiveRoutes::held(const Operation& publish, const Operation& subscribe) const {
  const Duration since = publish.invoked.time;
  const Duration until = publish.completed.time;
  const Passages homes = homes_of(subscribe);
  for (const std::string_view relay : relays_of(publish)) {
    for (const Passage* home : homes) {
      if (relay == home->to) continue;
      if (!linked(relay, home->to, since, until) || !linked(home->to, relay, since, until))
        return false;
    }
  }
  return !homes.empty();
}

bool LiveRoutes::forgotten(const Operation& publish, const Passage& home,
                           std::optional<Duration> told) const {
  const Duration since = publish.invoked.time;
  const bool heard = told && *told + kSettle <= since && home.last_written > *told &&
                     !lags(home, *told, *told + kSettle);
  if (!heard && home.reader_closed > since - kSettle) return false;
  return std::ranges::all_of(relays_of(publish), [&](std::string_view relay) {
    return relay == home.to || unlinked(relay, home.to, publish) ||
           linked(home.to, relay, since - kSettle, since);
  });
}

bool LiveRoutes::forgotten(const Operation& publish, const Operation& subscribe,
                           const Operation* left) const {
  const auto told = left != nullptr ? std::optional(left->completed.time) : std::nullopt;
  const Passages homes = homes_of(subscribe);
  return (!subscribe.answered() || !homes.empty()) &&
         std::ranges::all_of(homes,
                             [&](const Passage* home) { return forgotten(publish, *home, told); });
}

bool LiveRoutes::may_stray(const Operation& publish, const Operation& subscribe) const {
  const Duration ended = std::min(subscribe.completed.time, kForEver);
  // A node answers within the link timeout, and a client that has given up then unsubscribes.
  const auto told =
      subscribe.error ? std::optional(ended + evidence_.link_timeout + 2 * kSettle) : std::nullopt;
  for (const std::string& node : evidence_.nodes) {
    for (const Passage* each : between(subscribe.host(), node)) {
      const bool tried = each->first_read <= ended && each->last_written >= subscribe.invoked.time;
      const bool given_up = subscribe.error || each->last_written <= ended;
      if (tried && given_up && !forgotten(publish, *each, told)) return true;
    }
  }
  return false;
}

bool LiveRoutes::congested(const Operation& subscribe, Duration time) const {
  const auto lagged = [time](const Passage* link) {
    return lags(*link, time - std::chrono::seconds(1), time);
  };
  return std::ranges::any_of(homes_of(subscribe), [&](const Passage* home) {
    return std::ranges::any_of(evidence_.nodes, [&](const std::string& node) {
      return std::ranges::any_of(between(node, home->to), lagged);
    });
  });
}

}  // namespace weir::sim
