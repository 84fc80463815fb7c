#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/node/cluster/peers.h"
#include "core/routing/filter_index.h"

namespace weir::node {

/// The subscriptions of the whole cluster, as far as this node has heard. Each node tells the
/// others of its own, and they forget those of a node that falls silent.
class Interests {
 public:
  Interests(Clock& clock, const NodeConfig& config, trace::Tracer tracer, Peers& peers)
      : clock_(clock), config_(config), tracer_(tracer), peers_(peers) {}

  /// `add` and `remove` are for this node's own subscriptions.
  void add(const Interest& interest);
  void remove(SubscriptionId id);
  void on_news(NodeId from, const InterestNews& news);
  void send_whole(NodeId to);
  void tick();

  [[nodiscard]] bool empty() const { return namespaces_.empty(); }
  /// Whether any message of the run has a subscriber.
  [[nodiscard]] bool wanted(const std::string& namespace_name, const Bytes& run) const;
  [[nodiscard]] bool wants(const std::string& namespace_name, std::string_view topic) const;
  /// Decides who gets which message, and gives each node's part. `skipped` is sorted.
  std::map<NodeId, LiveMessages> distribute(const wire::LiveBatch& batch,
                                            const std::vector<std::uint32_t>& skipped);

 private:
  struct Group {
    std::size_t members = 0;
    std::uint64_t turn = 0;
  };
  struct Entry {
    Interest interest;
    NodeId node;
    /// Null unless the subscription is shared.
    Group* group = nullptr;
  };
  struct Namespace {
    routing::FilterIndex index;
    std::map<std::string, Group> groups;
  };
  struct Source {
    std::set<SubscriptionId> all;
    std::uint64_t sum = 0;
    MonotonicTime heard;
    MonotonicTime next_complaint;
  };

  void insert(NodeId node, const Interest& interest);
  void erase(NodeId node, SubscriptionId id);
  void erase_all(NodeId node);
  void broadcast(InterestNews news);
  /// The matching subscriptions on reachable nodes. The members of each shared group are adjacent.
  std::vector<const Entry*> candidates(const Namespace& space, std::string_view topic) const;

  Clock& clock_;
  const NodeConfig& config_;
  trace::Tracer tracer_;
  Peers& peers_;
  std::map<SubscriptionId, Entry> entries_;
  std::map<std::string, Namespace> namespaces_;
  std::map<NodeId, Source> sources_;
};

}  // namespace weir::node
