"""Upgrading a store of format 1. Nothing outside this folder knows that format.

The upgrade also runs in a full Redis, and leaves it using about a tenth more memory. Each version refuses to
start beside or after the other, so this step allows no rolling deploy. An earlier bot that was only suspended
gets no more queued messages and cannot change an existing request, but could still store a new one over HTTP
that this version cannot read. So each must have ended.

Cards that are already in people's chats keep working. In Teams, a reviewer of an open request allows its
attachments once more before approving it.
"""
