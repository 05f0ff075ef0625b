package zookeeper

const TrustFor = trustFor
