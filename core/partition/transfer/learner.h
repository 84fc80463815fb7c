#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "core/partition/transfer/asker.h"

namespace weir::partition {

/// Fills a member of a handoff's target, before it may vote. It pulls the source's committed
/// entries, under their own indexes and terms, and asks for an image where the log does not reach.
/// Its own group's members can stand in for a source that has gone.
class Learner {
 public:
  class Pupil : public Interface {
   public:
    [[nodiscard]] virtual LogIndex last_index() const = 0;
    /// The pupil calls `resume` once it has stored and applied them.
    virtual void learn(std::vector<storage::Entry> entries) = 0;
    /// The pupil calls `resume` once it has installed the image, or `stumble`.
    virtual void learn_image(Address donor, LogIndex at_least) = 0;
    virtual void on_close_changed() = 0;
  };

  Learner(const Context& context, GroupId group, Pupil& pupil)
      : context_(context), pupil_(pupil), asker_(context, group) {}

  /// The source's members first.
  void set_donors(std::vector<Address> donors);
  void resume();
  /// Goes on from another donor, at the next tick.
  void stumble();
  void receive(const Donation& donation) { asker_.receive(donation); }
  void tick();

  /// Whether its last pull took all that a leader had.
  [[nodiscard]] bool close() const { return close_; }

 private:
  void on_entries(Address donor, EntriesPart& part);
  void set_close(bool close);
  /// Turns to the donor at this address, if there is one and it can be reached.
  bool prefer(Address address);

  const Context& context_;
  Pupil& pupil_;
  Asker asker_;
  std::vector<Address> donors_;
  std::size_t current_ = 0;
  bool idle_ = true;
  bool close_ = false;
  bool redirected_ = false;
  bool tried_own_disk_ = false;
};

}  // namespace weir::partition
