#include "test/oracle/shipment.h"

#include <algorithm>

namespace planverify::oracle {

std::optional<Holding> Parcel::copyOn(int rank) const {
  for (const Holding& copy : copies) {
    if (copy.rank == rank) return copy;
  }
  return std::nullopt;
}

Shipment::Shipment(Dice& dice, Collective collective, Placement placement, int widestParcel)
    : dice_(dice), placement_(placement), call_{collective, dice.pick({2, 2, 2, 3, 3, 4})} {
  call_.inPlace = placement != Placement::OutOfPlace;
  const int rows = call_.hasShares() ? call_.ranks : dice.between(1, 2);
  std::vector<int> widths(call_.ranks == 2 || rows == 1 ? dice.between(1, 2) : 1);
  for (int& width : widths) rowChunks_ += width = dice.between(1, widestParcel);
  call_.elements = rows * rowChunks_;
  if (placement == Placement::InPlace && dice.percent(50)) {
    onlyName_ = call_.size(Buffer::Input) == call_.elements ? Buffer::Input : Buffer::Output;
  }
  const int variant = dice.pick(call_.variants());
  int column = 0;
  for (const int width : widths) {
    addParcels(column, width, variant);
    column += width;
  }
}

void Shipment::addParcels(int column, int chunks, int variant) {
  const std::size_t first = parcels_.size();
  for (int rank = 0; rank < call_.ranks; ++rank) {
    for (int index = column; index < call_.size(Buffer::Output); index += rowChunks_) {
      const Element output{rank, Buffer::Output, index};
      std::vector<Holding> terms;
      for (const Element& term : call_.termsOf(output, variant)) terms.push_back(named(term));
      if (terms.empty()) continue;
      std::size_t at = first;
      while (at < parcels_.size() && parcels_[at].parts != terms) ++at;
      if (at == parcels_.size()) parcels_.push_back({chunks, column, terms});
      const bool inPlaceAlready = placement_ == Placement::InPlace && terms.size() == 1 &&
                                  addressOf(terms.front()) == addressOf({output});
      if (!inPlaceAlready) parcels_[at].missing.push_back(named(output));
    }
  }
  for (std::size_t at = first; at < parcels_.size(); ++at) {
    if (parcels_[at].parts.size() == 1) parcels_[at].parts.swap(parcels_[at].copies);
  }
}

Holding Shipment::named(const Element& element) const {
  if (!onlyName_) return {element};
  return {{element.rank, *onlyName_, call_.cellOf(element) % call_.cellsPerRank()}};
}

int Shipment::namedChunks(Buffer buffer) const {
  return onlyName_.value_or(buffer) == buffer ? call_.size(buffer) : 0;
}

std::array<int, 3> Shipment::addressOf(const Holding& holding) const {
  if (holding.buffer != Buffer::Scratch) return {holding.rank, 0, call_.cellOf(holding)};
  return {holding.rank, holding.packets ? 2 : 1, holding.index};
}

Parcel* Shipment::pickUndelivered() {
  std::vector<Parcel*> undelivered;
  for (Parcel& parcel : parcels_) {
    if (!parcel.missing.empty()) undelivered.push_back(&parcel);
  }
  return undelivered.empty() ? nullptr : dice_.pick(undelivered);
}

std::optional<Holding> Shipment::freeOutputOn(const Parcel& parcel, int rank) const {
  for (const Holding& output : parcel.missing) {
    if (output.rank != rank) continue;
    for (const Parcel& other : parcels_) {
      if (&other == &parcel || other.missing.empty()) continue;
      for (const Holding& copy : other.copies) {
        if (addressOf(copy) == addressOf(output)) return std::nullopt;
      }
    }
    return output;
  }
  return std::nullopt;
}

// Row r of packets lies on the plain rows 2r and 2r + 1.
Holding Shipment::freshScratchOn(const Parcel& parcel, int rank, bool packets) {
  const int row = packets ? (scratchRows_ + 1) / 2 : scratchRows_;
  scratchRows_ = (row + 1) * (packets ? 2 : 1);
  scratchChunks_ = std::max(scratchChunks_, (row + 1) * rowChunks_);
  return {{rank, Buffer::Scratch, row * rowChunks_ + parcel.column}, packets};
}

Holding Shipment::scratchOn(const Parcel& parcel, int rank) {
  for (const Holding& candidate : spare_) {
    if (candidate.rank != rank || candidate.index % rowChunks_ != parcel.column) continue;
    const Holding reused = candidate;
    std::erase(spare_, reused);
    return reused;
  }
  return freshScratchOn(parcel, rank, false);
}

Holding Shipment::placeTotalOn(const Parcel& parcel, int rank) {
  const std::optional<Holding> output = freeOutputOn(parcel, rank);
  return output && dice_.percent(80) ? *output : scratchOn(parcel, rank);
}

Holding Shipment::placeSumOver(const Parcel& parcel, const Holding& first) {
  if (parcel.parts.empty()) return placeTotalOn(parcel, first.rank);
  return mayOverwrite(first) && dice_.percent(60) ? first : scratchOn(parcel, first.rank);
}

bool Shipment::mayOverwrite(const Holding& holding) const {
  return holding.buffer == Buffer::Scratch || placement_ == Placement::InPlace;
}

void Shipment::addSum(Parcel& parcel, const Holding& holding) {
  if (parcel.parts.empty()) {
    addCopy(parcel, holding);
  } else {
    parcel.parts.push_back(holding);
  }
}

void Shipment::addCopy(Parcel& parcel, const Holding& holding) {
  // In these two, a parcel's input is another's output, so it must let go of it.
  const bool swaps = call_.collective == Collective::AllToAll || call_.collective == Collective::SendRecv;
  if (swaps && call_.inPlace) parcel.copies.clear();
  parcel.copies.push_back(holding);
  std::erase(parcel.missing, holding);
}

void Shipment::recycle(const Holding& holding) {
  if (holding.buffer == Buffer::Scratch && !holding.packets) spare_.push_back(holding);
}

}  // namespace planverify::oracle
