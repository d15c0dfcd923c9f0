//! Black-box tests of the agent on real JVMs, one module for each feature.

mod fairness;
