#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/broker/catalog_view.h"

namespace weir::broker {

/// What a client offered as proof of who it is.
struct Credentials {
  std::optional<wire::Login> login;
  /// The common name of a certificate that the network has verified.
  std::optional<std::string> certified;
};

/// Where a request came from.
struct Caller {
  partition::SessionId session;
  Credentials credentials;
};

/// Decides who may do what. Every request is judged against the present catalog, so a changed
/// password or right takes effect on open connections too. There must be a catalog.
class Access {
 public:
  Access(const CatalogView& view, bool admit_anonymous)
      : view_(view), admit_anonymous_(admit_anonymous) {}

  /// Also gives a request for the home namespace its name.
  Result<void> check(const Credentials& credentials, wire::RequestBody& request) const;
  /// Of a feed that has passed `check`: the places of the messages that the user may not publish.
  [[nodiscard]] std::vector<std::uint32_t> forbidden(const Credentials& credentials,
                                                     const wire::Feed& feed) const;

 private:
  [[nodiscard]] Result<const User*> identify(const Credentials& credentials) const;
  Result<void> check_write(const User& user, const wire::Write& write) const;
  Result<void> check_query(const User& user, const wire::Query& query) const;
  Result<catalog::Owner> owner_of(PartitionId partition) const;

  const CatalogView& view_;
  bool admit_anonymous_;
};

}  // namespace weir::broker
