// Many groups on three nodes for which each message costs time. All time is simulated.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "core/consensus/group.h"
#include "core/consensus/slowdown.h"

namespace weir::consensus {
namespace {

using namespace std::chrono_literals;

/// Each node has one loop, which takes turns between its tick and a few frames from each link.
class BusyCluster {
 public:
  static constexpr std::size_t kGroups = 2400;
  static constexpr Duration kPeriod = 100ms;

  /// `cost` is that of sending or receiving one message.
  BusyCluster(Duration cost, bool stretches) : cost_(cost), stretches_(stretches) {
    for (std::size_t node = 0; node < 3; ++node) {
      while (nodes_[node].members.size() < kGroups) {
        nodes_[node].members.emplace_back(*this, node, nodes_[node].members.size());
      }
    }
  }

  /// How long it takes until every group has a leader, or nothing if that is over the limit.
  std::optional<Duration> settle(Duration limit) {
    for (Duration passed{}; passed < limit; passed += kPeriod) {
      if (leaders() == kGroups) return passed;
      run(kPeriod);
    }
    return std::nullopt;
  }
  void run(Duration time) {
    for (end_ += time;;) {
      const auto next = std::ranges::min_element(nodes_, {}, &Node::time);
      if (next->time >= end_) return;
      turn(static_cast<std::size_t>(next - nodes_.begin()));
    }
  }
  void kill(std::size_t node) {
    nodes_[node].members.clear();
    nodes_[node].time = MonotonicTime::max();
  }
  [[nodiscard]] std::size_t leaders() const {
    std::size_t count = 0;
    for (const Node& node : nodes_) {
      for (const Replica& member : node.members) count += member.group.is_leader() ? 1 : 0;
    }
    return count;
  }
  /// Terms and votes that were stored.
  [[nodiscard]] std::size_t votes() const { return votes_; }

 private:
  struct Frame {
    MonotonicTime sent;
    std::size_t group = 0;
    /// Nothing for the node's heartbeat.
    std::optional<Message> message{};
  };

  struct Replica final : Group::Host {
    Replica(BusyCluster& owner, std::size_t on, std::size_t number)
        : cluster(owner),
          node(on),
          index(number),
          group({GroupId(number + 1),
                 NodeId(on + 1),
                 {NodeId(1), NodeId(2), NodeId(3)},
                 kPeriod,
                 7 * kPeriod,
                 1 << 20,
                 static_cast<std::uint32_t>(mix(on, number))},
                owner.nodes_[on], {}, *this, log, {Term(1), NodeId()}) {}

    void send(NodeId to, Message&& message) override {
      cluster.send(node, to.value - 1, {{}, index, std::move(message)});
    }
    storage::Ticket store(storage::Change change) override {
      cluster.votes_ += std::holds_alternative<storage::HardState>(change) ? 1 : 0;
      return ++stored;
    }
    [[nodiscard]] std::optional<Contact> contact(NodeId member) const override {
      const Node& own = cluster.nodes_[node];
      return Contact{{},
                     own.heard[member.value - 1],
                     cluster.stretches_ ? own.slowdown.factor(kGroups, own.time) : 1};
    }

    BusyCluster& cluster;
    std::size_t node;
    std::size_t index;
    storage::Ticket stored;
    Log log{{LogIndex(1), Term(1)}};
    Group group;
  };

  struct Node final : Clock {
    MonotonicTime now() override { return time; }
    WallTime wall() override { return {}; }
    TimerId after(Duration /*delay*/, Callback /*fire*/) override { return {}; }
    void cancel(TimerId /*timer*/) override {}

    MonotonicTime time;
    MonotonicTime ticked;
    std::array<MonotonicTime, 3> heard{};
    std::array<std::deque<Frame>, 3> links;
    Slowdown slowdown{kPeriod};
    std::deque<Replica> members;
  };

  void send(std::size_t from, std::size_t to, Frame frame) {
    frame.sent = nodes_[from].time += cost_;
    if (!nodes_[to].members.empty()) nodes_[to].links[from].push_back(std::move(frame));
  }

  void turn(std::size_t self) {
    constexpr int kFramesAtOnce = 2000;
    Node& node = nodes_[self];
    node.time += 1ms;
    if (node.time - node.ticked >= kPeriod) tick(self);
    for (std::size_t peer = 0; peer < 3; ++peer) {
      std::deque<Frame>& link = node.links[peer];
      for (int i = 0; i < kFramesAtOnce && !link.empty() && link.front().sent <= node.time; ++i) {
        node.time += cost_;
        if (const Frame& frame = link.front(); frame.message) {
          Replica& member = node.members[frame.group];
          member.group.receive(NodeId(peer + 1), *frame.message);
          member.group.synced(member.stored);
        } else {
          node.slowdown.observe(node.time - std::exchange(node.heard[peer], node.time), node.time);
        }
        link.pop_front();
      }
    }
  }

  void tick(std::size_t self) {
    Node& node = nodes_[self];
    node.slowdown.observe(node.time - std::exchange(node.ticked, node.time), node.time);
    for (Replica& member : node.members) {
      member.group.tick();
      // As a new partition's first member does.
      if (member.group.hard_state().term == Term(1) && member.index % 3 == self) {
        member.group.campaign();
      }
      member.group.synced(member.stored);
    }
    for (std::size_t peer = 0; peer < 3; ++peer) {
      if (peer != self) send(self, peer, {});
    }
  }

  Duration cost_;
  bool stretches_;
  std::array<Node, 3> nodes_;
  MonotonicTime end_;
  std::size_t votes_ = 0;
};

TEST(StarvedNodes, ElectLeadersAndKeepThem) {
  BusyCluster cluster(200us, /*stretches=*/true);
  ASSERT_TRUE(cluster.settle(60s));
  cluster.run(10s);
  const std::size_t votes = cluster.votes();
  cluster.run(40s);
  EXPECT_EQ(cluster.votes(), votes);
  EXPECT_EQ(cluster.leaders(), BusyCluster::kGroups);
}

TEST(StarvedNodes, NeverSettleWithFixedTimeouts) {
  EXPECT_FALSE(BusyCluster(200us, /*stretches=*/false).settle(60s));
}

TEST(StarvedNodes, AnOrdinaryFailoverIsNoSlower) {
  const auto failover = [](bool stretches) {
    BusyCluster cluster(5us, stretches);
    cluster.run(2s);
    EXPECT_EQ(cluster.leaders(), BusyCluster::kGroups);
    cluster.kill(0);
    return cluster.settle(20s).value();
  };
  EXPECT_EQ(failover(true), failover(false));
}

TEST(StarvedNodes, TimeoutsStretchOnlyForManyGroupsAndOnlyForAWhile) {
  Slowdown slowdown(100ms);
  const MonotonicTime start;
  slowdown.observe(800ms, start);
  EXPECT_EQ(slowdown.factor(100, start), 1);
  EXPECT_EQ(slowdown.factor(9000, start), 8);
  EXPECT_EQ(slowdown.factor(9000, start + 30s), 1);
}

}  // namespace
}  // namespace weir::consensus
