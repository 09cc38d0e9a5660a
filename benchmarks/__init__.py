"""Speed, memory and lap-time measurements. Run each alone: python -m benchmarks.NAME"""
