#pragma once

// A publish must not be acknowledged under bindings that had been replaced before it arrived, and a
// node that is cut off cannot know by its clock whether they were.
//
// So after a publish arrives, the node asks the catalog's voters. Each answers once it has applied
// the changes that its log holds. A committed change is in the logs of a quorum, so the answers of
// any quorum include it. That needs no leader and no disk, runs beside the publish's own commit,
// and serves all the publishes that came while the last round was open.

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "core/node/cluster/catalog_view.h"
#include "core/node/replicas.h"

namespace weir::node {

class LatestBindings {
 public:
  /// Given nothing if no quorum has answered in time.
  using Done = std::function<void(std::optional<CatalogVersion>)>;

  class Round {
   public:
    /// Calls `done` when the round ends, or at once if it has ended.
    void then(Done done);

   private:
    friend LatestBindings;
    void end(std::optional<CatalogVersion> result);

    bool ended_ = false;
    std::optional<CatalogVersion> result_;
    std::vector<Done> waiting_;
  };

  LatestBindings(const partition::Context& context, const CatalogView& view,
                 const Replicas& replicas, Peers& peers);

  /// Whether this node is the catalog's sole voter and its copy is the latest, so it need not ask.
  [[nodiscard]] bool known() const;
  /// Whether the last round has run out of time, and still lacks a quorum.
  [[nodiscard]] bool failing() const { return open_ && open_->ended_; }
  /// A round that begins after this call.
  std::shared_ptr<Round> ask();

  void on_question(NodeId from, const BindingsQuestion& question);
  void on_answer(NodeId from, const BindingsAnswer& answer);
  /// A replica of the catalog has applied more, or the node has a newer copy.
  void on_catalog();
  void tick();

 private:
  struct Asked {
    BindingsQuestion question;
    /// The last change in the voter's log when it was asked.
    LogIndex after;
  };

  /// Nothing while this node's replica of the group cannot tell.
  [[nodiscard]] std::optional<CatalogVersion> answer_for(GroupId group, LogIndex after) const;
  void begin();
  void send_questions();
  void answer_questions();

  const partition::Context& context_;
  const CatalogView& view_;
  const Replicas& replicas_;
  Peers& peers_;
  std::shared_ptr<Round> open_;
  std::shared_ptr<Round> next_;
  BindingsQuestion question_;
  MonotonicTime began_;
  std::map<NodeId, CatalogVersion> answers_;
  std::map<NodeId, Asked> asked_;
  Deferred begin_;
};

}  // namespace weir::node
