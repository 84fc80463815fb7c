#include "core/node/disk/catalog_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/machines/catalog/delta.h"

namespace weir::node {
namespace {

/// Each change writes the whole delta again. This many entries take a few KiB.
constexpr std::size_t kMaxDeltaEntries = 64;

bool holds_delta(const Bytes& head) {
  const std::string preamble = storage::preamble(kCatalogDeltaFormat);
  return head.view().starts_with(preamble.substr(0, preamble.size() - sizeof(std::uint32_t)));
}

Result<CatalogCopy> join_catalog(catalog::Catalog whole, const catalog::Delta& delta) {
  const CatalogBase base = std::make_shared<const catalog::Catalog>(std::move(whole));
  if (base->cluster == delta.changed.cluster) {
    if (base->version >= delta.changed.version) return CatalogCopy{*base, base};
    std::optional<catalog::Catalog> latest = catalog::apply_delta(*base, delta);
    if (latest && base->version == delta.from) return CatalogCopy{std::move(*latest), base};
  }
  return fail(storage::damaged(kCatalogBaseFile,
                               fmt::format("it is not the one that '{}' builds on", kCatalogFile)));
}

}  // namespace

Result<CatalogCopy> decode_catalog_files(const Bytes& head, const std::optional<Bytes>& base) {
  if (!holds_delta(head)) {
    return storage::unseal<catalog::Catalog>(kCatalogFile, storage::kCatalogFormat, head)
        .map([](catalog::Catalog whole) { return CatalogCopy{std::move(whole)}; });
  }
  const auto delta = storage::unseal<catalog::Delta>(kCatalogFile, kCatalogDeltaFormat, head);
  if (!delta) return fail(delta.error());
  if (!base) return fail(storage::damaged(kCatalogBaseFile, "it is missing"));
  return storage::unseal<catalog::Catalog>(kCatalogBaseFile, storage::kCatalogFormat, *base)
      .and_then([&](catalog::Catalog whole) { return join_catalog(std::move(whole), *delta); });
}

CatalogBase store_catalog(storage::Volume& volume, CatalogBase base,
                          const std::shared_ptr<const catalog::Catalog>& latest,
                          const std::weak_ptr<void>& wanted, const Callback& done) {
  const auto write_delta = [&volume, wanted, done](const catalog::Delta& delta) {
    volume.replace(kCatalogFile, storage::seal(kCatalogDeltaFormat, delta), wanted, done);
  };
  if (base) {
    const catalog::Delta delta = catalog::delta_between(*base, *latest);
    if (delta.entries() <= std::min(kMaxDeltaEntries, catalog::entries_of(*latest) / 2)) {
      write_delta(delta);
      return base;
    }
  }
  volume.replace(kCatalogBaseFile, storage::seal(storage::kCatalogFormat, *latest), wanted,
                 [write_delta, latest] { write_delta(catalog::delta_between(*latest, *latest)); });
  return latest;
}

}  // namespace weir::node
