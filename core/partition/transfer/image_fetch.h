#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/partition/transfer/asker.h"

namespace weir::partition {

/// Copies an image from a donor, chunk by chunk. Of each file it takes only what is not here yet,
/// so a fetch that follows another, finished or not, is short.
class ImageFetch {
 public:
  struct Fetched {
    storage::Image image;
    Address donor;
    Term donor_term;
  };
  /// Nothing if the fetch failed.
  using Done = std::function<void(std::optional<Fetched>)>;

  ImageFetch(const Context& context, GroupId group, storage::FileSet& files)
      : context_(context), group_(group), files_(files), asker_(context, group) {}

  ImageFetch(const ImageFetch&) = delete;
  ImageFetch& operator=(const ImageFetch&) = delete;
  ~ImageFetch() { context_.usage.image_fetches -= active() ? 1 : 0; }

  /// A node fetches only a few images at a time.
  [[nodiscard]] bool has_room() const;
  /// Only while not `active`.
  void begin(Address donor, LogIndex at_least, Done done);
  void receive(const Donation& donation) { asker_.receive(donation); }
  void tick() { asker_.tick(); }
  [[nodiscard]] bool active() const { return static_cast<bool>(done_); }

 private:
  void ask_image(LogIndex index);
  void next_file();
  void copy_file(storage::FilePrefix have);
  void abandon();
  /// The replica's own log has gone past the image.
  void abandon_overtaken();
  void finish(std::optional<Fetched> fetched);

  const Context& context_;
  GroupId group_;
  storage::FileSet& files_;
  Asker asker_;
  Done done_;
  std::string encoded_;
  Fetched fetched_;
  storage::Manifest::const_iterator file_;
  Lifetime lifetime_;
};

}  // namespace weir::partition
