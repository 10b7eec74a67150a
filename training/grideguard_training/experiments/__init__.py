"""The experiments of "The Intrinsic Dimension of Prompts in Internal Representations of Large Language
Models".

Each experiment is a module whose `run(study)` draws its figures and returns its results.
"""
