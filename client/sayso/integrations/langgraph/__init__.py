"""Sayso in LangGraph, and in LangChain's agents."""

from sayso.integrations.langgraph.graph import SaysoGraph
from sayso.integrations.langgraph.nodes import NodeApproval, approval

__all__ = ["NodeApproval", "SaysoGraph", "approval"]
