"""Sayso in LangGraph, and in LangChain's agents."""

from sayso.integrations.langgraph.graph import NodeApproval, SaysoGraph, approval

__all__ = ["NodeApproval", "SaysoGraph", "approval"]
